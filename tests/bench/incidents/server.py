"""A server that gets its own requests in bursts, with long silences. Usage: server.py STYLE"""

import asyncio
import http.server
import subprocess
import sys

from troubles import compute

CLIENT = """
import sys, time, urllib.request
opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
for rest in [0.1, 0.5, 0.05] * 100:
    end = time.monotonic() + 30
    while time.monotonic() < end:
        opener.open(f"http://127.0.0.1:{sys.argv[1]}").read()
        time.sleep(rest)
    time.sleep(50)
"""


def start_client(port):
    subprocess.Popen([sys.executable, "-c", CLIENT, str(port)])


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        compute(0.003)
        self.send_response_only(200)
        self.end_headers()


async def answer(reader, writer):
    await reader.readuntil(b"\r\n\r\n")
    compute(0.003)
    writer.write(b"HTTP/1.0 200 OK\r\n\r\n")
    writer.close()


async def serve():
    server = await asyncio.start_server(answer, "127.0.0.1", 0)
    start_client(server.sockets[0].getsockname()[1])
    await server.serve_forever()


if sys.argv[1] == "asyncio":
    asyncio.run(serve())
else:
    threaded = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    start_client(threaded.server_port)
    threaded.serve_forever()
