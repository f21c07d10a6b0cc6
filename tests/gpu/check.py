"""Checks podprof on real CUDA work.

Run it with the Python that has PyTorch, and with nsys on PATH or in PODPROF_NSYS.
"""

import argparse
import fnmatch
import json
import os
import shutil
import sys
import time
import traceback
from pathlib import Path

import torch
from jobs import KIT, attach, first_incident, print_step_times, profile, training

CHECKS = []
PRESENT = {
    "a GPU": torch.cuda.device_count() > 0,
    "nsys": bool(os.environ.get("PODPROF_NSYS") or shutil.which("nsys")),
}


def check(*needs):
    return lambda function: CHECKS.append((function, needs))


def trace(folder, trait, *options, ranks=1):
    job = training(trait, "--steps", 50, ranks=ranks)
    window = ["--range", "nvtx:step", "--steps", "31-40"]
    return profile(folder, job, "--profile", "nsys", *window, *options)


def trace_driver_calls(folder, *options):
    command = [sys.executable, KIT / "cuda_steps.py"]
    return profile(folder, command, "--profile", "nsys", *options, says="launched 100")


def sample(folder, trait, ranks=1):
    return attach(folder, training(trait, ranks=ranks), 5)[0]


@check("a GPU", "nsys")
def nsys_traces_every_kernel(folder):
    for number, traces in enumerate(["cuda", "cuda,nvtx,osrt", "+cpu"]):
        own = folder / str(number)
        own.mkdir()
        assert trace_driver_calls(own, "--trace", traces).launches() == {"nothing": 100}


@check("a GPU", "nsys")
def nsys_follows_the_profiler_api(folder):
    assert trace_driver_calls(folder, "--range", "cuda-profiler-api").launches() == {"nothing": 20}


@check("a GPU", "nsys")
def nsys_opens_a_window_in_running_work(folder):
    report = trace_driver_calls(folder, "--delay", "3s", "--duration", "2s")
    recording = json.loads((report.folder / "raw/recording.json").read_text())
    assert recording["endReason"] == "duration"
    assert 15 <= report.launches()["nothing"] <= 30


@check("a GPU", "nsys")
def nsys_compute_bound(folder):
    report = trace(folder, "item", "--trace", "+cublas,cudnn,pytorch")
    assert report.summary["headline"]["bottleneck"] == "compute"
    assert report.summary["steps"]["count"] == 10
    assert {"attention", "matrix multiplication", "optimizer"} <= report.names("kernelClasses")
    assert "aten::addmm" in report.names("operators")


@check("a GPU", "nsys")
def nsys_launch_bound(folder):
    job = training("launches", "--steps", 900, "--times", folder / "times.json")
    report = profile(folder, job, "--profile", "nsys", "--range", "nvtx:step", "--steps", "301-400")
    ends = json.loads((folder / "times.json").read_text())
    print_step_times(folder / "times.json", (ends[300], ends[399]))
    assert report.summary["headline"]["bottleneck"] == "launches"


@check("a GPU", "nsys")
def nsys_waits_for_python(folder):
    report = trace(folder, "python", "--trace", "+cpu,python")
    assert report.summary["headline"]["bottleneck"] == "cpu"


@check("a GPU", "nsys")
def nsys_pageable_copies(folder):
    report = trace(folder, "copies")
    assert report.summary["headline"]["bottleneck"] == "copies"
    assert report.summary["pageableCopies"]["bytes"] == 10 * (256 << 20)


@check("a GPU", "nsys")
def nsys_graphs_as_a_whole(folder):
    assert trace(folder, "graphs").summary["headline"]["gpuComputePercent"] > 0


@check("a GPU", "nsys")
def nsys_kernels_of_graphs(folder):
    launches = trace(folder, "graphs", "--trace", "+cuda-graphs").launches()
    assert sum(launches.values()) > 1000


@check("a GPU", "nsys")
def nsys_nccl(folder):
    report = trace(folder, "straggler", ranks=2)
    assert report.summary["headline"]["bottleneck"] == "communication"


@check("a GPU", "nsys")
def nsys_whole_run(folder):
    report = profile(folder, training("compute", "--steps", 100), "--profile", "nsys")
    assert report.summary["headline"]["bottleneck"] == "compute"


@check("a GPU", "nsys")
def nsys_gpu_metrics(folder):
    assert trace(folder, "item", "--trace", "+gpu-metrics").launches()


def trace_steps(folder, trait, *options, ranks=1):
    job = training(trait, "--steps", 50, ranks=ranks)
    return profile(folder, job, "--profile", "torch", "--steps", "31-40", *options)


@check("a GPU")
def torch_compute_bound(folder):
    report = trace_steps(folder, "item", "--trace", "shapes")
    assert report.summary["headline"]["bottleneck"] == "compute"
    assert {"attention", "matrix multiplication", "optimizer"} <= report.names("kernelClasses")
    assert report.launches() and report.summary["operatorShapes"]


@check()
def torch_small_steps(folder):
    job = training("launches", "--steps", 900, "--times", folder / "times.json")
    report = profile(folder, job, "--profile", "torch", "--steps", "301-400")
    ends = json.loads((folder / "times.json").read_text())
    print_step_times(folder / "times.json", (ends[300], ends[398]))
    print(f"  the pause: {report.summary['pauseSeconds']} s")
    assert report.summary["steps"]["count"] == 100 and "aten::addmm" in report.names("operators")


@check("a GPU")
def torch_gaps_name_their_line(folder):
    gap = trace_steps(folder, "python").summary["idleGaps"][0]
    assert gap["place"]["function"] == "rank_candidates"


@check("a GPU")
def torch_graphs(folder):
    job = training("graphs", "--seconds", 10)
    assert profile(
        folder, job, "--profile", "torch", "--delay", "8s", "--duration", "1s"
    ).launches()


@check("a GPU")
def torch_nccl(folder):
    report = trace_steps(folder, "straggler", ranks=2)
    assert [entry["firstStep"] for entry in report.summary["traces"]] == [31, 31]
    assert report.summary["collectives"]


@check()
def cpu_healthy(folder):
    assert sample(folder, "compute").cause("code") is None


@check()
def cpu_small_steps(folder):
    job = training("launches", "--seconds", 12, "--times", folder / "times.json")
    report, window = attach(folder, job, 5, rest=3)
    print_step_times(folder / "times.json", window)
    assert "PythonFramesMissing" not in report.findings


@check("a GPU")
def cpu_waits_for_the_gpu(folder):
    assert sample(folder, "item").cause("code", "function") == ("GpuSync", "log_loss")


@check()
def cpu_slow_loader(folder):
    assert sample(folder, "loader").cause("code", "function") == (
        "DataLoading",
        "Sequences.augment",
    )


@check()
def cpu_slow_python(folder):
    assert sample(folder, "python").cause("code", "function") == ("HotFunction", "rank_candidates")


@check("a GPU")
def cpu_pageable_copies(folder):
    assert sample(folder, "copies").cause("function") == ("upload",)


@check()
def cpu_straggler(folder):
    cause = sample(folder, "straggler", ranks=2).cause("code", "rank", "function")
    assert cause == ("Straggler", 1, "rank_candidates")


@check("a GPU")
def watch_stuck_kernel(folder):
    report = first_incident(folder, training("stuck-kernel", "--calm", 8))
    assert report.cause("code", "function") == ("Hang", "await_stuck_kernel")


@check()
def watch_late_rank(folder):
    report = first_incident(folder, training("late-rank", "--calm", 8, ranks=2))
    assert report.cause("code", "rank", "function") == ("Hang", 1, "read_shard")


@check()
def watch_slowdown(folder):
    report = first_incident(folder, training("slowdown", "--calm", 25))
    assert report.summary["incident"]["kind"] == "slowdown"
    assert report.cause("function") == ("rank_candidates",)


@check()
def watch_crash(folder):
    assert first_incident(folder, training("bad-index", "--calm", 3)).cause("code") == ("Crash",)


def outcome_of(function, needs, folder):
    if lacking := [need for need in needs if not PRESENT[need]]:
        print(f"  It needs {' and '.join(lacking)}.")
        return "skipped"
    folder.mkdir(parents=True)
    try:
        function(folder)
    except Exception:
        traceback.print_exc(-1, sys.stdout)
        return "failed"
    return "passed"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a new one, for each report and its raw capture")
    parser.add_argument("patterns", nargs="*", default=["*"], help="of checks, such as 'nsys_*'")
    parser.add_argument("--all", action="store_true", help="fail if a check is skipped")
    options = parser.parse_args()
    if options.folder.exists():
        parser.error(f"{options.folder} exists already")
    outcomes = []
    for function, needs in CHECKS:
        name, start = function.__name__, time.monotonic()
        if any(fnmatch.fnmatch(name, pattern) for pattern in options.patterns):
            print(name, flush=True)
            outcomes.append(outcome_of(function, needs, options.folder.resolve() / name))
            print(f"  {outcomes[-1]} in {time.monotonic() - start:.0f} s", flush=True)
    print(", ".join(f"{outcomes.count(kind)} {kind}" for kind in ("passed", "failed", "skipped")))
    is_short = options.all and "skipped" in outcomes
    sys.exit("failed" in outcomes or "passed" not in outcomes or is_short)


if __name__ == "__main__":
    main()
