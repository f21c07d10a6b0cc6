"""What the hook of the torch profile costs a PyTorch loop while no window is open.

Two loops take turns on one CPU, and one has the hook. Each round has new loops, as one process may
be faster than its twin, and the other one goes first. BENCH_TINY=1 only checks that it runs.
"""

import os
import statistics
import sys
import tempfile
from pathlib import Path

from support import turns
from support.paths import BUILD
from support.targets import show

ROUNDS, STEPS = (2, 5) if turns.IS_TINY else (10, 80)


def measure(folder, order):
    hook = {"LD_PRELOAD": str(BUILD / "bin/podprof-torch.so"), "PODPROF_TORCH": str(folder)}
    environments = [{**os.environ, **hook}, None][::order]
    with turns.training(env=environments[0]) as one, turns.training(env=environments[1]) as other:
        for loop in one, other:
            turns.take_turn(loop, 5)
        pairs = [(turns.take_turn(one, 1), turns.take_turn(other, 1)) for _ in range(STEPS)]
    assert (folder / "torch/saw-torch").exists()
    return turns.percent_of([[pair[::order] for pair in pairs]])


def main():
    with tempfile.TemporaryDirectory() as name:
        Path(name, "torch").mkdir()
        estimates = [measure(Path(name), (-1) ** number) for number in range(ROUNDS)]
    show("the loop's slowdown", statistics.fmean(estimates), "%")
    show("  its standard error", statistics.stdev(estimates) / ROUNDS**0.5, "%")


if __name__ == "__main__":
    sys.exit(main())
