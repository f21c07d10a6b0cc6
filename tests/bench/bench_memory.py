"""By how much `--profile memory` slows a PyTorch transformer loop, beside memray.

memray must be loaded into the program, so its two loops keep their parts, and it has no confidence
interval. Exits with 1 if the target is missed. BENCH_TINY=1 only checks that it runs.
"""

import os
import sys
import tempfile
from pathlib import Path

from support import conda, pytorch, turns
from support.paths import BUILD, CACHE
from support.report import Report
from support.targets import misses, show

BLOCK_SECONDS = 2 if turns.IS_TINY else 6
MEMRAY_STEPS = 5 if turns.IS_TINY else 150


def measure_podprof(folder, loops):
    words = [BUILD / "bin/podprof", "run", "--profile=memory"]
    pairs = turns.run_blocks(
        loops, lambda pid, block: [*words, "--pid", str(pid), "-o", folder / block], BLOCK_SECONDS
    )
    reports = [Report(block) for block in folder.glob("block-*")]
    assert all("resident" in report.summary for report in reports)
    percent, margin = turns.slowdown(pairs)
    show("the loop's slowdown", percent, "%", 5)
    show("  its 95% confidence interval, plus or minus", margin, "%")
    used = sum(report.quality["samplerCpuSeconds"] for report in reports)
    show("the sampler's CPU, of a core", 100 * used / BLOCK_SECONDS / len(reports), "%")


def measure_memray(folder, plain, *options):
    prefix = conda.environment(CACHE / "podprof/memray", "memray", "python=3.12")
    own = pytorch.prefix() / "lib/python3.12/site-packages"
    env = {**os.environ, "PYTHONPATH": f"{own}:{prefix}/lib/python3.12/site-packages"}
    runner = ["-m", "memray", "run", "--quiet", "--force", *options, "-o", folder / "memray.bin"]
    with turns.training(*runner, env=env) as traced:
        turns.take_turn(traced, turns.WARM_UP_STEPS)
        pairs = [
            (turns.take_turn(traced, 1), turns.take_turn(plain, 1)) for _ in range(MEMRAY_STEPS)
        ]
    show(f"under memray run {' '.join(options)}", turns.percent_of([pairs]), "%")


def main():
    if os.geteuid() != 0:
        print("skipped: attaching takes root")
        return 0
    show("load average", os.getloadavg()[0])
    with tempfile.TemporaryDirectory() as name, turns.training() as loop, turns.training() as twin:
        measure_podprof(Path(name), [loop, twin])
        measure_memray(Path(name), loop)
        measure_memray(Path(name), loop, "--native")
    return 1 if misses else 0


if __name__ == "__main__":
    sys.exit(main())
