"""By how much `podprof run --watch` slows a PyTorch transformer loop.

Each block is a new watch, so its start counts far more than in a watch of hours. Exits with 1 if
the target is missed. BENCH_TINY=1 only checks that it runs: its figures mean nothing.
"""

import os
import sys
import tempfile
from pathlib import Path

from support import segments, turns
from support.paths import BUILD
from support.targets import misses, show

BLOCK_SECONDS = 3 if turns.IS_TINY else 30


def main():
    if os.geteuid() != 0:
        print("skipped: attaching takes root")
        return 0
    show("load average", os.getloadavg()[0])
    with tempfile.TemporaryDirectory() as name, turns.training() as loop, turns.training() as twin:
        folder = Path(name)
        words = [BUILD / "bin/podprof", "run", "--watch"]
        pairs = turns.run_blocks(
            [loop, twin],
            lambda pid, block: [*words, "--pid", str(pid), "-o", folder / block],
            BLOCK_SECONDS,
        )
        for block in list(folder.glob("block-*")):
            report = segments.convert(block, folder / "report")
            assert report.count("train_step") > 0, "the loop was not sampled"
    percent, margin = turns.slowdown(pairs)
    show("the loop's slowdown", percent, "%", 0.3)
    show("  its 95% confidence interval, plus or minus", margin, "%")
    return 1 if misses else 0


if __name__ == "__main__":
    sys.exit(main())
