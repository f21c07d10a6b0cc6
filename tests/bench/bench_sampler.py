"""What sampling a PyTorch transformer loop costs the loop, and the sampler itself.

Needs root, for py-spy's and perf's sake. Exits with 1 if a target is missed. BENCH_TINY=1 only
checks that it runs: its figures mean nothing.
"""

import math
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from support import turns
from support.paths import BUILD
from support.report import Report
from support.targets import misses, show

# A block is as long as the default window.
BLOCK_SECONDS, WINDOW_SECONDS, GLANCE_SECONDS = (1, 2, 1) if turns.IS_TINY else (30, 60, 4)
OURS, PERF, NONBLOCKING, NATIVE = "podprof", "perf", "py-spy --nonblocking", "py-spy --native"
WALL = "podprof --profile wall"


def command(profiler, pid, output, seconds):
    # The window outlasts the measurement, which ends it as it ends the others.
    podprof = [
        BUILD / "bin/podprof",
        "run",
        "-o",
        output,
        "--pid",
        pid,
        f"--duration={seconds + 1}s",
    ]
    py_spy = ["py-spy", "record", "-r", "99", "-f", "raw", "-o", output, "-p", pid]
    perf = ["perf", "record", "-e", "cpu-clock", "-F", "99", "--call-graph", "dwarf", "-N"]
    words = {
        OURS: podprof,
        WALL: [*podprof, "--profile", "wall"],
        PERF: [*perf, "-o", output, "-p", pid],
        NONBLOCKING: [*py_spy, "--nonblocking"],
        NATIVE: [*py_spy, "--native"],
    }[profiler]
    return list(map(str, words))


def measure_slowdown(loops, folder):
    pairs = turns.run_blocks(
        loops, lambda pid, name: command(OURS, pid, folder / name, BLOCK_SECONDS), BLOCK_SECONDS
    )
    reports = [Report(block) for block in folder.glob("block-*")]
    assert all(report.count("train_step") for report in reports), "the loop was not sampled"
    lacking = sum(each.quality["tornReads"] for each in reports) / sum(
        each.samples for each in reports
    )
    show("samples that lack Python frames, in those windows", 100 * lacking, "%", 2)
    times = [turn for blocks in pairs for block in blocks for turn in block]
    profiled, plain = map(sum, zip(*times, strict=True))
    show("a step's time, unprofiled", 1000 * plain / len(times), "ms")
    show("pairs of turns", len(times))
    percent, margin = turns.slowdown(pairs)
    show(f"{OURS}: the loop's slowdown", percent, "%", 1)
    show("  its 95% confidence interval, plus or minus", margin, "%", 0.5)
    percent, margin = turns.slowdown(
        [[block[: math.ceil(len(block) / 3)] for block in blocks] for blocks in pairs]
    )
    show("  the slowdown in the first third of a window", percent, "%")
    show("    plus or minus", margin, "%")
    show("  the slowdown with no turn left out", 100 * (profiled / plain - 1), "%")


def whole_cpu_seconds(profiler, loop, seconds, output):
    """From its start until it has written its result."""
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command(profiler, loop.pid, output, seconds), **quiet) as process:
        time.sleep(seconds)
        assert process.poll() is None, f"{profiler} ended early"
        process.send_signal(signal.SIGINT)
        usage = os.wait4(process.pid, 0)[2]
    assert output.exists(), f"{profiler} wrote nothing"
    return usage.ru_utime + usage.ru_stime


def measure_cpu(loop, folder):
    costs = {
        name: whole_cpu_seconds(name, loop, WINDOW_SECONDS, folder / name)
        for name in (OURS, NONBLOCKING)
    }
    for name, seconds in costs.items():
        show(f"{name}: CPU in {WINDOW_SECONDS} s, start and end included", seconds, "s")
    show(f"{OURS}: CPU, of {NONBLOCKING}'s", 100 * costs[OURS] / costs[NONBLOCKING], "%", 25)
    for name in (WALL, PERF, NATIVE):
        seconds = whole_cpu_seconds(name, loop, GLANCE_SECONDS, folder / name)
        show(f"{name}: the same in {GLANCE_SECONDS} s", seconds, "s")


def perf_incomplete_percent(data):
    words = ["perf", "script", "-i", data, "-F", "ip,sym", "--no-inline", "--max-stack", "1024"]
    text = subprocess.run(words, capture_output=True, text=True, check=True).stdout
    stacks = [stack for stack in text.split("\n\n") if stack.strip()]
    return 100 * sum("_start" not in stack.split() for stack in stacks) / max(len(stacks), 1)


def show_quality(folder):
    quality = Report(folder / OURS).quality
    show(f"{OURS}: stacks short of their root", 100 - quality["completeStacksPercent"], "%", 1)
    show(f"{PERF}: stacks short of their root", perf_incomplete_percent(folder / PERF), "%")
    show(f"{OURS}: frames without a name", 100 - quality["namedFramesPercent"], "%")
    show(f"{OURS}: samples with a torn read", 100 * quality["tornReads"] / quality["samples"], "%")
    show(f"{OURS}: lost samples", quality["lostSamples"])
    show(f"{OURS}: peak private memory", quality["samplerPeakMemoryBytes"] / 2**20, "MiB", 64)


def main():
    if os.geteuid() != 0:
        print("skipped: attaching py-spy and perf takes root")
        return 0
    show("load average", os.getloadavg()[0])
    with tempfile.TemporaryDirectory() as name, turns.training() as loop, turns.training() as twin:
        folder = Path(name)
        measure_slowdown([loop, twin], folder)
        print(10**8, file=loop.stdin, flush=True)
        measure_cpu(loop, folder)
        loop.kill()
        show_quality(folder)
    return 1 if misses else 0


if __name__ == "__main__":
    sys.exit(main())
