"""Runs the kit's workloads under podprof, and reads what they leave."""

import contextlib
import csv
import itertools
import json
import os
import signal
import statistics
import subprocess
import sys
import time
from pathlib import Path

KIT = Path(__file__).resolve().parent
PODPROF = KIT / "bin/podprof"
PATIENCE_S = 120


class Report:
    def __init__(self, folder):
        self.folder = folder
        self.summary = json.loads((folder / "summary.json").read_text())
        self.findings = {finding["code"] for finding in self.summary["findings"]}
        print(f"  {self.summary['verdict']}")
        for finding in self.summary["findings"]:
            print(f"  {finding['severity']} {finding['code']}: {finding['message']}")

    def cause(self, *fields):
        """Those fields of the first cause; None for a healthy job."""
        causes = self.summary["causes"]
        return tuple(causes[0].get(field) for field in fields) if causes else None

    def launches(self):
        with open(self.folder / "cuda_gpu_kern_sum.csv") as table:
            return {row["Name"]: int(row["Instances"]) for row in csv.DictReader(table)}

    def names(self, field):
        return {row["name"] for row in self.summary[field]}


def training(trait, *options, ranks=1):
    launcher = [
        "-m",
        "torch.distributed.run",
        "--master-addr=127.0.0.1",
        f"--nproc-per-node={ranks}",
    ]
    return [sys.executable, *launcher * (ranks > 1), KIT / "train.py", trait, *map(str, options)]


@contextlib.contextmanager
def started(folder, command):
    """The command, which is ended afterwards with all that it has started."""
    with open(folder / "log", "a") as log:
        process = subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=log, text=True, start_new_session=True
        )
    try:
        yield process
    finally:
        for ending in (signal.SIGTERM, signal.SIGKILL):
            with contextlib.suppress(ProcessLookupError, subprocess.TimeoutExpired):
                os.killpg(process.pid, ending)
                process.wait(40)


def under_podprof(folder, command, *options):
    return started(folder, [PODPROF, "run", *options, "-o", folder / "report", "--", *command])


def profile(folder, command, *options, says="trained"):
    """The report of a command, which must end as it does without podprof."""
    with under_podprof(folder, command, *options) as process:
        output, _ = process.communicate(timeout=PATIENCE_S)
    assert (process.returncode, output.splitlines()[-1:]) == (0, [says])
    return Report(folder / "report")


def attach(folder, command, seconds, rest=0):
    """Samples a job once its steps are steady. Gives the report, and when the window was."""
    with started(folder, command) as job:
        assert job.stdout.readline() == "steady\n"
        time.sleep(rest)
        start = time.time()
        options = ["--pid", str(job.pid), "--duration", f"{seconds}s", "-o", folder / "report"]
        with started(folder, [PODPROF, "run", *options]) as sampler:
            assert sampler.wait(PATIENCE_S) == 0
        if rest:
            assert job.wait(PATIENCE_S) == 0
    return Report(folder / "report"), (start, start + seconds)


def first_incident(folder, command):
    def reports():
        return list(folder.glob("report/*/manifest.json"))

    deadline = time.monotonic() + PATIENCE_S
    with under_podprof(folder, command, "--watch") as process:
        while not reports() and process.poll() is None and time.monotonic() < deadline:
            time.sleep(0.5)
        assert len(reports()) == 1
        return Report(reports()[0].parent)


def print_step_times(times, window):
    """The median step before, during and after the window, from what train.py wrote."""
    ends = json.loads(times.read_text())[20:]
    parts = {"before": (0, window[0]), "during": window, "after": (window[1], ends[-1])}
    for name, (start, end) in parts.items():
        steps = [b - a for a, b in itertools.pairwise(ends) if start <= a and b <= end]
        print(f"  a step {name} the window: {statistics.median(steps) * 1e3:.3f} ms ({len(steps)})")
