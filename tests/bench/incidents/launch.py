"""Starts two ranks, and ends the other when one fails, as torchrun does in far less memory."""

import os
import socket
import subprocess
import sys
import time

with socket.create_server(("127.0.0.1", 0)) as probe:
    port = str(probe.getsockname()[1])
common = {**os.environ, "WORLD_SIZE": "2", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port}
common["GLOO_SOCKET_IFNAME"] = "lo"
ranks = [subprocess.Popen([sys.executable, *sys.argv[1:]], env={**common, "RANK": n}) for n in "01"]
os.wait()
time.sleep(1)
for rank in ranks:
    rank.terminate()
sys.exit(1)
