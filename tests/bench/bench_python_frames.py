"""How many samples lack Python frames, in programs that are profiled from their start.

Each runs several times: on an idle machine, beside more busy loops than it has cores, and with the
sampler at a sidecar's CPU weight. There it takes SYS_NICE to meet the target; without that, a
report that misses it must say so. Needs root. Exits with 1 if a target is missed. BENCH_TINY=1 only
checks that it runs.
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

RUNS = 1 if os.environ.get("BENCH_TINY") else 3
TARGET_PERCENT = 2
SIDECAR_SHARES = 51  # the chart requests 50m
WITHOUT_SYS_NICE = ["setpriv", "--bounding-set=-sys_nice"]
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


def report_of(arguments, folder, under, join):
    python = frameworks.prefix() / "bin/python3"
    words = [*under, BUILD / "bin/podprof", "run", "-o", folder, "--", python, *arguments]
    with subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as run:
        if join:
            children = Path(f"/proc/{run.pid}/task/{run.pid}/children")
            wait.until(children.read_text, "the program to be forked", interval=0.002)
            join(run.pid)
    assert run.returncode == 0
    return Report(folder)


def percent_lacking(*reports):
    qualities = [report.quality for report in reports]
    return 100 * sum(q["tornReads"] for q in qualities) / sum(q["samples"] for q in qualities)


def measure(node, under=(), join=None, target=TARGET_PERCENT):
    for name, arguments in PROGRAMS.items():
        with tempfile.TemporaryDirectory() as folder:
            reports = [report_of(arguments, f"{folder}/{run}", under, join) for run in range(RUNS)]
            show(f"{node}: {name}", percent_lacking(*reports), "%", target)
            show("  in the worst run", max(map(percent_lacking, reports)), "%")
            if target is None:
                silent = [each for each in reports if "PythonFramesMissing" not in each.codes]
                show(
                    "  in a run with no finding",
                    max([0, *map(percent_lacking, silent)]),
                    "%",
                    TARGET_PERCENT,
                )


def main():
    if os.geteuid() != 0:
        print("skipped: a sidecar's weight takes root")
        return 0
    frameworks.prefix()
    show("load average", os.getloadavg()[0])
    loops = len(os.sched_getaffinity(0)) + 1
    measure("idle", WITHOUT_SYS_NICE)
    with busy_loops(loops):
        measure("busy", WITHOUT_SYS_NICE)
    with limits.cgroup(shares=SIDECAR_SHARES, realtime=True) as join:
        with busy_loops(loops):
            measure("busy, sidecar with SYS_NICE", join=join)
        measure("idle, sidecar without", WITHOUT_SYS_NICE, join, target=None)
    return 1 if misses else 0


if __name__ == "__main__":
    sys.exit(main())
