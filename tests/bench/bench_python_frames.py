"""How many samples lack Python frames, in programs that are profiled from their start.

Each runs several times: on an idle machine, beside more busy loops than it has cores, and, given
root, with the sampler at a sidecar's CPU weight. Exits with 1 if the target is missed. BENCH_TINY=1
only checks that it runs.
"""

import contextlib
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from support import frameworks, limits, wait
from support.paths import BUILD, ROOT
from support.report import Report
from support.targets import misses, show

RUNS = 1 if os.environ.get("BENCH_TINY") else 6
SIDECAR_SHARES = 51  # the chart requests 50m
PROGRAMS = {
    "training": [ROOT / "tests/workloads/train_transformer.py"],
    "importing PyTorch": ["-c", "import torch"],
    "importing Transformers": ["-c", "from transformers import Trainer"],
    "tiny pandas calls": [ROOT / "tests/workloads/small_frames.py"],
}


@contextlib.contextmanager
def busy_loops(count):
    loops = [subprocess.Popen(["sh", "-c", "while :; do :; done"]) for _ in range(count)]
    try:
        yield
    finally:
        for loop in loops:
            loop.kill()
            loop.wait()


def quality_of(arguments, join):
    python = frameworks.prefix() / "bin/python3"
    with tempfile.TemporaryDirectory() as folder:
        words = [BUILD / "bin/podprof", "run", "-o", f"{folder}/report", "--", python, *arguments]
        with subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as run:
            if join:
                children = Path(f"/proc/{run.pid}/task/{run.pid}/children")
                wait.until(children.read_text, "the program to be forked", interval=0.002)
                join(run.pid)
        assert run.returncode == 0
        return Report(f"{folder}/report").quality


def measure(name, arguments, join=None):
    runs = [quality_of(arguments, join) for _ in range(RUNS)]
    samples = sum(run["samples"] for run in runs)
    show(f"{name}, of {samples}", 100 * sum(run["tornReads"] for run in runs) / samples, "%", 2)
    show("  in the worst run", max(100 * run["tornReads"] / run["samples"] for run in runs), "%")


def main():
    frameworks.prefix()
    show("load average", os.getloadavg()[0])
    for node, loops in {"idle": 0, "busy": len(os.sched_getaffinity(0)) + 1}.items():
        with busy_loops(loops):
            for name, arguments in PROGRAMS.items():
                measure(f"{node}: {name}", arguments)
    if os.geteuid() != 0:
        print("skipped: a sidecar's weight takes root")
    else:
        with limits.cgroup(shares=SIDECAR_SHARES) as join:
            for name, arguments in PROGRAMS.items():
                measure(f"sidecar: {name}", arguments, join)
    return 1 if misses else 0


if __name__ == "__main__":
    sys.exit(main())
