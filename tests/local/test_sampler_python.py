"""Python and native frames in one stack, wall-clock profiles, and what happens without perf."""

import errno
import re
from collections import Counter

import pytest

from support import conda, pythons, pytorch, sampling
from support.sampling import Run, assert_complete, assert_split, profile, scenes, waiting

pytestmark = sampling.needs_perf

SCRIPT = sampling.WORKLOADS / "split.py"
PYTHON = pythons.find("debian")
NAMES = {"heavy": "major", "light": "minor"}
EVALUATION = "_PyEval_EvalFrameDefault"


def line_of(text):
    return SCRIPT.read_text().splitlines().index(text) + 1


def assert_starved(report):
    assert_split(report, "starved", heavy="next_batch", light="compute", samples=170)
    assert report.count("next_batch", "[waiting in clock_nanosleep]") > 130
    assert report.count("stuck", "[waiting in futex]") > 170


@pytest.mark.parametrize("python", pythons.MATRIX)
def test_python_frames_stand_in_for_the_interpreters(python):
    report = profile(pythons.find(python), SCRIPT, "split", 1.2)
    assert_split(report, "Py_RunMain", "<module>", "split", "spin", **NAMES)
    assert_complete(report)
    assert report.count(f"split (split.py:{line_of('    major(seconds * 0.75)')})") > 60
    assert report.count("spin", EVALUATION) <= 0.05 * report.count("spin")


@pytest.mark.parametrize(
    "python", ["debian", *(pytest.param(name, marks=pytest.mark.full) for name in pythons.VERSIONS)]
)
def test_python_frames_are_paired_with_the_native_function_that_they_called(python):
    command = [pythons.find(python), SCRIPT, "alternate", 3, sampling.split_library()]
    report = profile(*command, options=["--frequency=199"])
    native = report.count("heavy") + report.count("light")
    right = report.count("call_heavy", "heavy") + report.count("call_light", "light")
    wrong = report.count("call_heavy", "light") + report.count("call_light", "heavy")
    assert native > 450 and wrong <= 0.02 * native and right >= 0.95 * native


def test_a_python_stack_deeper_than_perfs_copy_is_whole():
    report = profile(PYTHON, SCRIPT, "descend", 1.2, 60)
    assert_split(report, "Py_RunMain", "<module>", **NAMES)
    stack = max(
        (stack for stack in report.stacks if "<module>" in str(stack)), key=report.stacks.get
    )
    assert sum(frame.startswith("descend (") for frame in stack) == 60


def test_forked_and_spawned_workers():
    report = profile(PYTHON, SCRIPT, "workers", 1.2)
    assert_split(report, "BaseProcess._bootstrap", **NAMES)
    assert report.count("Popen._launch", "major") > 60 and report.count("spawn_main", "minor") > 20


RENAMES = """
libc = ctypes.CDLL(None)
start = ctypes.POINTER(ctypes.c_void_p).in_dll(libc, "environ")
old = [start[i] for i in range(len(os.environ))]
os.environ.update(dict(os.environ))
for entry in old:
    ctypes.memset(entry, 0, libc.strlen(ctypes.c_void_p(entry)))
"""


@pytest.mark.parametrize(
    ("variables", "code"),
    [
        ("SLURM_PROCID=0 OMPI_COMM_WORLD_RANK=3 LOCAL_RANK=1", ""),
        ("LOCAL_RANK=-1", "os.environ['RANK'] = '3'"),
        ("RANK=3", RENAMES),
        *(
            pytest.param(f"{name}=3", "", marks=pytest.mark.full)
            for name in ("PMI_RANK", "PMIX_RANK", "SLURM_PROCID", "LOCAL_RANK")
        ),
    ],
    ids=lambda value: value[:20],
)
def test_a_rank_is_found_however_it_was_set(variables, code):
    program = f"import ctypes, os\n{code}\nprint('ready', flush=True)\ninput()"
    with sampling.waiting("env", *variables.split(), PYTHON, "-c", program) as workload:
        run = sampling.Run("--profile", "wall", "--duration", "300ms")
        with run.attached(workload.pid) as sampler:
            report = run.finish(sampler).report
    assert [process["rank"] for process in report.summary["processes"]] == ["3"]


def test_each_process_has_its_own_rank():
    script = f"RANK=0 {PYTHON} {SCRIPT} major 0.9 & RANK=17 {PYTHON} {SCRIPT} minor 0.3; wait"
    busiest = profile("sh", "-c", script).summary["processes"][:2]
    assert [process["rank"] for process in busiest] == ["0", "17"]


@pytest.mark.full
def test_an_old_version_gives_native_stacks_and_a_finding():
    report = profile(pythons.find("3.8"), SCRIPT, "split", 1)
    assert report.share("PyEval_EvalCode", EVALUATION) > 0.7 and report.count("major") == 0
    assert "3.8 or older" in report.finding("PythonUnsupported")["message"]


@pytest.mark.parametrize("python", pythons.MATRIX)
def test_threads_have_their_python_names(python):
    report = profile(pythons.find(python), sampling.WORKLOADS / "named_threads.py")
    threads = report.summary["threads"]
    assert len({thread["tid"] for thread in threads}) == len(threads)
    names = {"trainer", "prefetch-é", "with a dict", "renamed", "pool_0"}
    assert {thread.get("pythonName") for thread in threads} == names


def python_stacks(report):
    """The samples of each path of Python functions and gaps."""
    paths = Counter()
    for stack, samples in report.stacks.items():
        kept = [frame for frame in stack if re.search(r"\.py:|unread|_PyEval_EvalFrameD", frame)]
        paths[";".join(frame.partition(" (")[0] for frame in kept)] += samples
    return paths


def assert_paths(report, *expected):
    paths = python_stacks(report)
    spinning = sum(samples for path, samples in paths.items() if "spin" in path)
    assert sum(paths[path] for path in expected) >= max(0.95 * spinning, 0.8 * report.samples), (
        paths
    )
    assert_split(report, **NAMES)


def full(*values):
    return pytest.param(*values, marks=pytest.mark.full)


@pytest.mark.parametrize(
    "python, variable",
    [
        ("3.14", "PYTHON_JIT"),
        full("3.13", "PYTHON_JIT"),
        full("3.15", "PYTHON_JIT"),
        ("3.14", "PYTHONPERFSUPPORT"),
        full("3.12", "PYTHONPERFSUPPORT"),
    ],
)
def test_code_that_python_generates_hides_no_frames(python, variable):
    report = profile("env", f"{variable}=1", pythons.find(python), SCRIPT, "split", 1.2)
    assert_paths(report, "<module>;split;major;spin", "<module>;split;minor;spin")
    assert not any(frame.startswith("py::major") for frame in report.stacks.most_common(1)[0][0])


@pytest.mark.full
def test_a_greenlet_has_only_its_own_frames():
    prefix = conda.environment(pythons.FOLDER / "greenlet", "python=3.12", "greenlet")
    report = profile(prefix / "bin/python3", sampling.WORKLOADS / "greenlets.py")
    assert_paths(report, "task_a;major;spin", "task_b;minor;spin")


@pytest.mark.parametrize("shape", ["build_cycles", full("build_index")])
def test_garbage_collection_is_told_in_a_stripped_interpreter(shape):
    run = Run().command(PYTHON, sampling.WORKLOADS / "collect_garbage.py", shape)
    summary = run.report.summary
    (cause,) = [cause for cause in summary["causes"] if cause["code"] == "GarbageCollection"]
    # A cause's share includes its wait for a CPU, unless that wait is a cause of its own.
    states = summary["loop"]["states"]
    is_apart = any(other["code"].startswith("Cpu") for other in summary["causes"])
    share = cause["percent"] / (states["running"] + (0 if is_apart else states["runQueue"]))
    assert cause["function"] == shape and share == pytest.approx(float(run.stdout), abs=0.12)


@pytest.mark.parametrize(
    "python", ["3.14", *map(full, ["debian", "3.10", "3.12", "3.14t", "3.14-tail", "3.15"])]
)
def test_brief_calls_have_their_own_callers_and_few_gaps(python):
    command = [pythons.find(python), sampling.WORKLOADS / "brief_calls.py"]
    report = profile(*command, options=["--frequency=499"], plain=True)
    paths = {path: count for path, count in python_stacks(report).items() if "main" in path}
    whole = {path for path in paths if "unread" not in path and EVALUATION not in path}
    chains = [
        "read;parse;work",
        "read;each;clean;work",
        "write;encode;work",
        "write;Key.__lt__;work",
    ]
    chains = [f"<module>;main;{chain};" for chain in chains]
    if python == "3.10":
        chains = [chain.replace("Key.", "") for chain in chains]
    false = {path for path in whole if not any(chain.startswith(f"{path};") for chain in chains)}
    assert sum(paths[path] for path in false) <= 0.005 * report.samples, false
    # A caller's scratch registers hold its callee's place in the bytecode.
    repeats = {path for path in python_stacks(report) if re.search(r"(^|;)(\w+);.*\b\2\b", path)}
    assert not {path for path in repeats if EVALUATION not in path}
    assert sum(paths[path] for path in whole) >= 0.96 * report.samples, python_stacks(report)


RUNS_ONCE = "for n in range(100000): exec(f'def f{n}(): return sum(range(900))\\nf{n}()', {})"


def percent_lacking(report):
    paths = python_stacks(report).items()
    return (
        100 * sum(n for path, n in paths if "unread" in path or EVALUATION in path) / report.samples
    )


@pytest.mark.parametrize(
    "under", [[], pytest.param(["setpriv", "--bounding-set=-sys_nice"], marks=sampling.needs_root)]
)
def test_code_that_runs_once_is_caught_at_the_sample(under):
    report = profile(PYTHON, "-c", RUNS_ONCE, options=["--frequency=199"], plain=True, under=under)
    assert percent_lacking(report) < 10
    called = [stack for stack in report.stacks if any(re.match(r"f\d+ ", each) for each in stack)]
    assert sum("<module> (<string>:2)" in stack for stack in called) > 0.8 * len(called) > 30


def test_a_module_that_has_run_is_not_taken_for_the_next_one(tmp_path):
    """Each module has the same size, so its code takes the memory of the one before."""
    for number in range(1500):
        work = ("sum(range(30000))", "max(range(30000))")[number % 2]
        (tmp_path / f"{work[:3]}_{number:04}.py").write_text(work)
    program = (
        f"import sys; sys.path.append('{tmp_path}')\n"
        'for n in range(1500): __import__(f\'{("sum", "max")[n % 2]}_{n:04}\')'
    )
    # Without catchers, each is read after it has been freed.
    under = sampling.refusing("sched_setaffinity", errno.EPERM)
    report = profile(pythons.find("3.14"), "-B", "-c", program, under=under)

    stacks = [";".join(stack) for stack in report.stacks]
    assert all(any(builtin in stack for stack in stacks) for builtin in ("builtin_sum", "min_max"))
    for stack in stacks:
        assert not re.search(r"\(max_\d+.py.*builtin_sum|\(sum_\d+.py.*min_max", stack)


def test_frames_that_were_gone_too_soon_are_a_finding():
    # No catcher can then move to the sample's CPU.
    under = sampling.refusing("sched_setaffinity", errno.EPERM)
    report = profile(PYTHON, "-c", RUNS_ONCE, under=under)
    message = report.finding("PythonFramesMissing")["message"]
    assert percent_lacking(report) > 20
    assert float(message.partition("%")[0]) == pytest.approx(percent_lacking(report), abs=1)


@sampling.needs_root
def test_a_process_that_forbids_reading_midway_gets_a_finding():
    program = (
        "import ctypes, split; split.spin(0.5)\n"
        "ctypes.CDLL(None).prctl(4, 0, 0, 0, 0)  # PR_SET_DUMPABLE\n"
        "split.spin(0.3)"
    )
    run = Run(under=sampling.as_user(1234), plain=True)
    run.command(PYTHON, "-c", program, cwd=sampling.public(SCRIPT).parent)
    assert "PythonUnreadable" in run.report.codes


def test_unreadable_memory_gives_native_stacks_and_a_finding():
    under = sampling.refusing("process_vm_readv", errno.EPERM)
    report = profile(PYTHON, SCRIPT, "split", 0.5, under=under)
    assert report.share("Py_RunMain", EVALUATION) > 0.7 and "PythonUnreadable" in report.codes


def test_wall_shows_where_threads_wait():
    with waiting(PYTHON, SCRIPT, "starved", 2) as target:
        report = Run("--profile=wall").workload(target).report
    assert_starved(report)
    assert report.count("Py_RunMain", "next_batch", "clock_nanosleep") > 130
    assert report.count("Py_RunMain", "compute") > 30


def test_wall_gives_native_programs_their_stacks():
    with waiting(scenes(), "naps", 2) as target:
        report = Run("--profile=wall").workload(target).report
    assert_split(report, "main", heavy="long_nap", light="short_nap")


def test_wall_counts_each_of_hundreds_of_threads_for_the_whole_window():
    with waiting(scenes(), "crowd", 0, 300) as target:
        run = Run("--profile=wall", "--duration=2s")
        with run.attached(target.pid) as process:
            report = run.finish(process).report
    assert report.count("queue_up", "[waiting in futex]") == pytest.approx(300 * 2 * 99, rel=0.25)


def test_wall_sees_every_thread_though_attaching_takes_longer_than_the_window():
    with waiting(scenes(), "crowd", 0, 1000) as target:
        run = Run("--profile=wall", "--duration=100ms")
        with run.attached(target.pid) as process:
            report = run.finish(process).report
    assert report.summary["threadCount"] == 1001


def test_cpu_falls_back_to_wall_for_python_and_says_so():
    with waiting(PYTHON, SCRIPT, "starved", 2) as target:
        run = Run(under=sampling.refusing("perf_event_open", errno.EPERM)).workload(target)
    assert run.code == 0 and run.report.summary["profiler"] == "wall"
    assert {"FellBackToWall", "PerfBlockedBySeccomp"} <= set(run.report.codes)
    assert_starved(run.report)


def test_a_nearly_empty_cpu_profile_recommends_wall():
    report = profile(scenes(), "naps", 1.5)
    assert any(
        "wall" in finding["remedy"]
        for finding in report.findings
        if finding["severity"] == "warning"
    )


def train(*options, launcher=(), flags=()):
    command = [pytorch.python(), *launcher, pytorch.TRAINING_SCRIPT, "--seconds=4", *options]
    return profile(*command, options=flags, plain=True)


@pytest.mark.parametrize("method", ["fork", pytest.param("spawn", marks=pytest.mark.full)])
def test_pytorch_with_dataloader_workers(method):
    report = train("--start-method", method, "--min-steps=60")
    assert_complete(report, 99)
    assert report.count("_worker_loop", "tokenize") > 10
    mixed = r"train_step \(.*Linear\.forward \(linear\.py:\d+\).*at::native::linear.*sgemm"
    assert sum(n for stack, n in report.stacks.items() if re.search(mixed, ";".join(stack))) > 5
    assert report.quality["samplerPeakMemoryBytes"] < 64 << 20


@pytest.mark.full
def test_wall_shows_a_loop_that_its_dataloader_starves():
    report = train("--workers=1", "--rounds=20000", flags=["--profile=wall"])
    assert report.count("train", "_MultiProcessingDataLoaderIter._get_data") > 200


@pytest.mark.full
def test_torchrun_ranks():
    torchrun = ["-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    report = train("--workers=1", launcher=[*torchrun, "--nproc-per-node=2"])
    ranks = [process["rank"] for process in report.summary["processes"]]
    assert sorted(filter(None, ranks)) == ["0", "0", "1", "1"]
    assert_complete(report, 99)
