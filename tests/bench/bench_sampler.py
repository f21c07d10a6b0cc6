"""What sampling a PyTorch transformer loop costs the loop, and the sampler itself.

A machine's speed drifts by far more than the slowdown to be measured. So two copies of the loop
take turns of a step on one CPU, doing the same work, and one of them is profiled. In the next block the
other one is, which cancels whatever makes one copy faster. Each such pair of blocks gives one
estimate, and their spread gives the confidence interval.

Needs root, for py-spy's and perf's sake. Exits with 1 if a target is missed. BENCH_TINY=1 only
checks that it runs: its figures mean nothing.
"""

import contextlib
import math
import os
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from support import pytorch
from support.paths import BUILD, ROOT
from support.report import Report
from support.targets import misses, show

IS_TINY = bool(os.environ.get("BENCH_TINY"))
# With Student's t for 95%, at one degree of freedom less than there are pairs.
BLOCK_PAIRS, STUDENT_T = (2, 12.71) if IS_TINY else (12, 2.201)
# A block is as long as the default window.
BLOCK_SECONDS, WINDOW_SECONDS, GLANCE_SECONDS = (1, 2, 1) if IS_TINY else (30, 60, 4)
WARM_UP_STEPS = 5 if IS_TINY else 40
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


@contextlib.contextmanager
def training():
    words = [pytorch.python(), "-B", ROOT / "tests/workloads/train_in_turns.py"]
    with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as loop:
        try:
            os.sched_setaffinity(loop.pid, {max(os.sched_getaffinity(0))})
            yield loop
        finally:
            loop.kill()


def take_turn(loop, steps):
    print(steps, file=loop.stdin, flush=True)
    return float(loop.stdout.readline())


def trimmed_mean(values):
    """Leaves out the tenth at each end: the turns in which the machine itself stalled."""
    cut = len(values) // 10
    return statistics.fmean(sorted(values)[cut : len(values) - cut])


def run_block(profiled, plain, output):
    """The times of each pair of turns. The sampler's start falls within them."""
    pairs = []
    words = command(OURS, profiled.pid, output, BLOCK_SECONDS)
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as sampler:
        try:
            assert "profiling process" in sampler.stderr.readline()
            ends = time.monotonic() + BLOCK_SECONDS
            while time.monotonic() < ends:
                pairs.append((take_turn(profiled, 1), take_turn(plain, 1)))
        finally:
            sampler.send_signal(signal.SIGINT)
            sampler.communicate()
    assert Report(output).count("train_step") > 0, "the loop was not sampled"
    return pairs


def slowdown_percent(blocks):
    ratios = [trimmed_mean([math.log(a / b) for a, b in block]) for block in blocks]
    return 100 * math.expm1(statistics.fmean(ratios))


def margin_of(estimates):
    return STUDENT_T * statistics.stdev(estimates) / math.sqrt(BLOCK_PAIRS)


def measure_slowdown(loops, folder):
    for loop in loops:
        take_turn(loop, WARM_UP_STEPS)
    estimates, early, turns = [], [], []
    for number in range(BLOCK_PAIRS):
        blocks = [
            run_block(*order, folder / f"block-{number}-{side}")
            for side, order in enumerate([loops, loops[::-1]])
        ]
        estimates.append(slowdown_percent(blocks))
        early.append(slowdown_percent([block[: math.ceil(len(block) / 3)] for block in blocks]))
        turns += blocks[0] + blocks[1]
    qualities = [Report(block).quality for block in folder.glob("block-*")]
    lacking = sum(each["tornReads"] for each in qualities) / sum(
        each["samples"] for each in qualities
    )
    show("samples that lack Python frames, in those windows", 100 * lacking, "%", 2)
    profiled, plain = (sum(times) for times in zip(*turns, strict=True))
    show("a step's time, unprofiled", 1000 * plain / len(turns), "ms")
    show("pairs of turns", len(turns))
    show(f"{OURS}: the loop's slowdown", statistics.fmean(estimates), "%", 1)
    show("  its 95% confidence interval, plus or minus", margin_of(estimates), "%", 0.5)
    show("  the slowdown in the first third of a window", statistics.fmean(early), "%")
    show("    plus or minus", margin_of(early), "%")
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
    # A shell's background job ignores SIGINT, and its children would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    show("load average", os.getloadavg()[0])
    with tempfile.TemporaryDirectory() as name, training() as loop, training() as twin:
        folder = Path(name)
        measure_slowdown([loop, twin], folder)
        print(10**8, file=loop.stdin, flush=True)
        measure_cpu(loop, folder)
        loop.kill()
        show_quality(folder)
    return 1 if misses else 0


if __name__ == "__main__":
    sys.exit(main())
