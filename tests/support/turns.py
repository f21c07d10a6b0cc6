"""Measures by how much something slows a PyTorch loop, to a fraction of a percent.

A machine's speed drifts by far more than that. So two copies of the loop take turns of a step on
one CPU, doing the same work, and one of them is profiled. In the next block the other one is, which
cancels whatever makes one copy faster. Each such pair of blocks gives one estimate, and their
spread gives the confidence interval.
"""

import contextlib
import math
import os
import signal
import statistics
import subprocess
import time

from support import pytorch
from support.paths import ROOT

IS_TINY = bool(os.environ.get("BENCH_TINY"))
# With Student's t for 95%, at one degree of freedom less than there are pairs.
BLOCK_PAIRS, STUDENT_T = (2, 12.71) if IS_TINY else (12, 2.201)
WARM_UP_STEPS = 5 if IS_TINY else 40


@contextlib.contextmanager
def training(*runner, env=None):
    words = [pytorch.python(), "-B", *runner, ROOT / "tests/workloads/train_in_turns.py"]
    with subprocess.Popen(
        words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=env
    ) as loop:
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


def run_block(profiled, plain, words, seconds):
    """The times of each pair of turns. The profiler's start falls within them."""
    pairs = []
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as profiler:
        try:
            assert f"process {profiled.pid}" in profiler.stderr.readline()
            ends = time.monotonic() + seconds
            while time.monotonic() < ends:
                pairs.append((take_turn(profiled, 1), take_turn(plain, 1)))
        finally:
            profiler.send_signal(signal.SIGINT)
            profiler.communicate()
    return pairs


def run_blocks(loops, command, seconds):
    """Pairs of blocks. `command` gives the profiler's words for a pid and a block's name."""
    # A shell's background job ignores SIGINT, and its children would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for loop in loops:
        take_turn(loop, WARM_UP_STEPS)
    return [
        [
            run_block(profiled, plain, command(profiled.pid, f"block-{number}-{side}"), seconds)
            for side, (profiled, plain) in enumerate([loops, loops[::-1]])
        ]
        for number in range(BLOCK_PAIRS)
    ]


def percent_of(blocks):
    ratios = [trimmed_mean([math.log(a / b) for a, b in block]) for block in blocks]
    return 100 * math.expm1(statistics.fmean(ratios))


def slowdown(block_pairs):
    """In percent, and the margin of its 95% confidence interval."""
    estimates = list(map(percent_of, block_pairs))
    margin = STUDENT_T * statistics.stdev(estimates) / math.sqrt(BLOCK_PAIRS)
    return statistics.fmean(estimates), margin
