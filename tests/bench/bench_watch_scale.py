"""One replica serves 1,000 watched pods, whose agents are simulated on the real protocol.

Each has an address of its own, holds a poll for orders open, and sends a chunk each second. The
store is a folder. Exits with 1 if a target is missed.
"""

import asyncio
import json
import os
import resource
import struct
import sys
import tempfile
import time
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from support import local_controller
from support.apiserver import ApiServer
from support.local_controller import HOST, PODS
from support.segments import text, varints
from support.targets import misses, show

WATCHED = int(os.environ.get("WATCHED_PODS", "1000"))
MEASURED_SECONDS = 75
PAYLOAD = os.urandom(500)


def add_pod(controller, number):
    """Returns its agent's token."""
    name = f"rank-{number}"
    agent = {"name": "podprof-agent", "image": "i", "restartPolicy": "Always"}
    agent["env"] = [{"name": "PODPROF_CONTROLLER", "value": HOST}]
    agent["securityContext"] = {"capabilities": {"add": ["PERFMON", "SYS_PTRACE"]}}
    spec = {"nodeName": f"node-{number // 8}", "serviceAccountName": "a", "initContainers": [agent]}
    spec["containers"] = [{"name": "main", "image": "i"}]
    metadata = {"name": name, "annotations": {"podprof.dev/watch": "true"}}
    controller.server.request("POST", PODS, {"metadata": metadata, "spec": spec})
    state = {"running": {"startedAt": "2026-01-01T00:00:00Z"}}
    running = {"image": "i", "imageID": "i", "ready": True, "restartCount": 0, "state": state}
    status = {"phase": "Running", "containerStatuses": [{"name": "main", **running}]}
    status["initContainerStatuses"] = [{"name": "podprof-agent", **running}]
    kind = "application/merge-patch+json"
    controller.server.request("PATCH", f"{PODS}/{name}/status", {"status": status}, kind)
    return controller.token(name)


def chunk(chain_ms, index):
    rest = varints(chain_ms, index, 2 * 1000 * index, 1000) + text(PAYLOAD)
    return b"PPW\1" + struct.pack("<I", zlib.crc32(rest)) + rest


class Line:
    """One kept connection. As an agent does, it tries a call again until it is taken."""

    retries = 0

    def __init__(self, controller, number, session=""):
        self.controller, self.session, self.streams = controller, session, None
        self.source = (f"127.1.{number // 250}.{1 + number % 250}", 0)

    async def try_call(self, method, path, body):
        self.streams = self.streams or await asyncio.open_connection(
            *("127.0.0.1", self.controller.ports["agents"]),
            ssl=self.controller.tls,
            server_hostname=HOST,
            local_addr=self.source,
        )
        reader, writer = self.streams
        head = f"{method} {path} HTTP/1.1\r\nHost: {HOST}\r\nContent-Length: {len(body)}\r\n"
        writer.write(f"{head}Authorization: Bearer {self.session}\r\n\r\n".encode() + body)
        reply = (await reader.readuntil(b"\r\n\r\n")).lower()
        content = await reader.readexactly(int(reply.split(b"content-length:")[1].split()[0]))
        return json.loads(content) if reply.split()[1] == b"200" else None

    async def call(self, method, path, body):
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        while True:
            try:
                if (reply := await self.try_call(method, path, body)) is not None:
                    return reply
            except (OSError, asyncio.IncompleteReadError):
                self.streams = None
            Line.retries += 1
            await asyncio.sleep(1)


async def record(line, order, sent):
    route = f"/v1/captures/{order}"
    for stage in ("accepted", "started"):
        await line.call("POST", f"{route}/progress", {"stage": stage})
    began, stored = time.time(), 0
    for index in range(10**6):
        await asyncio.sleep(began + index + 1 - time.time())
        path = f"{route}/recording?stream=s&kept={stored}&first={index}"
        receipt = await line.call("PUT", path, chunk(int(1000 * began), index))
        stored, sent[order] = receipt["stored"], receipt["next"]


async def run_agent(controller, number, token, sent):
    await asyncio.sleep(number / 50)
    line, question, recorder = Line(controller, number), {"watching": "", "waitSeconds": 50}, None
    line.session = (await line.call("POST", "/v1/session", {"token": token}))["session"]
    while True:
        reply = await line.call("POST", "/v1/orders", question)
        question["seen"] = reply["version"]
        if reply["orders"] and not recorder:
            order = question["watching"] = reply["orders"][0]["id"]
            recorder = asyncio.create_task(
                record(Line(controller, number, line.session), order, sent)
            )


def cpu_seconds(process):
    fields = Path(f"/proc/{process.pid}/stat").read_text().split()
    return (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")


async def measure(controller, tokens, store):
    sent, began = {}, time.monotonic()
    agents = [asyncio.create_task(run_agent(controller, *each, sent)) for each in enumerate(tokens)]
    async with asyncio.timeout(600):
        while len(sent) < WATCHED:
            await asyncio.sleep(1)
    show("until all are recording", time.monotonic() - began, "s")
    await asyncio.sleep(10)
    cpu, chunks, Line.retries = cpu_seconds(controller.process), sum(sent.values()), 0
    await asyncio.sleep(MEASURED_SECONDS)
    cpu, chunks = cpu_seconds(controller.process) - cpu, sum(sent.values()) - chunks
    show("chunks taken, of those due", 100 * chunks / WATCHED / MEASURED_SECONDS, "%", least=99)
    show("calls that were tried again", Line.retries)
    show("the controller's CPU, in cores", cpu / MEASURED_SECONDS, "", 0.5)
    show("its peak memory", controller.memory_mib(), "MiB", 256)
    folders = {pack.parent for pack in store.rglob("*.recording")}
    show("pods with a pack in the store", len(folders), least=WATCHED)
    assert not any(agent.done() for agent in agents)


def main():
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    with tempfile.TemporaryDirectory() as folder, ApiServer(Path(folder)) as server:
        config, store = local_controller.install(server), Path(folder) / "store"
        storage = {"url": f"file://{store}"}
        with local_controller.running(server, config, storage, is_measured=True) as controller:
            with ThreadPoolExecutor(8) as pool:
                tokens = list(pool.map(lambda n: add_pod(controller, n), range(WATCHED)))
            asyncio.run(measure(controller, tokens, store))
    return 1 if misses else 0


if __name__ == "__main__":
    sys.exit(main())
