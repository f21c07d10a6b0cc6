"""The CPython reader, on real interpreters."""

import contextlib
import itertools
import json
import linecache
import os
import signal
import subprocess
from collections import namedtuple
from pathlib import Path

import pytest

from support import pythons, wait
from support.paths import BUILD, ROOT

DRIVER = BUILD / "drivers/python_reader"
WORKLOAD = ROOT / "tests/workloads/python_stacks.py"
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}

Frame = namedtuple("Frame", "name file line is_entry call id")
every_python = pytest.mark.parametrize("python", pythons.MATRIX)
# The tail-calling build has zlib within it, stripped, so its samples cannot be told apart by name.
pythons_with_zlib = pytest.mark.parametrize("python", pythons.matrix(without=pythons.TAIL_CALLING))


class Reader:
    def __init__(self, driver):
        self.driver = driver
        self.opened = json.loads(driver.stdout.readline())

    def ask(self, command):
        print(command, file=self.driver.stdin)
        stacks = [json.loads(line) for line in iter(self.driver.stdout.readline, "\n")]
        for stack in stacks:
            stack["frames"] = [Frame(*frame) for frame in stack["frames"]]
        return stacks

    def stacks(self):
        return {stack["tid"]: stack for stack in self.ask("read 1")}


class Lab:
    """Starts targets and readers, and ends them."""

    def __init__(self, cleanup):
        self.cleanup = cleanup

    def start(self, command):
        target = subprocess.Popen(command, start_new_session=True, **PIPES)
        self.cleanup.enter_context(target)
        self.cleanup.callback(os.killpg, target.pid, signal.SIGKILL)
        return target, json.loads(target.stdout.readline())

    def read(self, pid):
        driver = self.cleanup.enter_context(subprocess.Popen([DRIVER, str(pid)], **PIPES))
        self.cleanup.callback(self.finish, driver)
        return Reader(driver)

    def scenario(self, python, name):
        target, said = self.start([pythons.find(python), WORKLOAD, name])
        return self.read(target.pid), said

    @staticmethod
    def finish(driver):
        driver.stdin.close()
        assert driver.wait(30) == 0


@pytest.fixture
def lab():
    with contextlib.ExitStack() as cleanup:
        yield Lab(cleanup)


def places(stack):
    return [list(frame[:3]) for frame in stack["frames"]]


def names(stack):
    return [frame.name for frame in stack["frames"]]


def assert_as_reported(reader, said):
    stacks = reader.stacks()
    for tid, expected in said["stacks"].items():
        assert places(stacks[int(tid)]) == expected
        assert not stacks[int(tid)]["has_gaps"]


def is_possible(stack):
    """Whether each function of the workload is on a line that calls the next."""
    frames = stack["frames"]
    return all(
        f"{callee.name}(" in linecache.getline(caller.file, caller.line)
        for callee, caller in itertools.pairwise(frames)
        if callee.name.startswith(("left", "right", "use_"))
    )


@every_python
def test_stacks_are_what_the_interpreter_reports(lab, python):
    reader, said = lab.scenario(python, "shapes")
    assert reader.opened["support"] == "supported"
    assert python.startswith(("debian", reader.opened["detail"]))
    for _ in range(2):  # the second time from the caches
        assert_as_reported(reader, said)

    frames = {frame for stack in reader.stacks().values() for frame in stack["frames"]}
    assert len({frame.id for frame in frames if frame.name == "park"}) == 1
    inlines = reader.opened["detail"] not in ("3.9", "3.10")
    assert {frame.is_entry for frame in frames if frame.name == "recurse"} == {not inlines}
    assert any(frame.is_entry for frame in frames if frame.name == "recurse_natively")


@every_python
def test_hundreds_of_threads_each_have_their_own_stack(lab, python):
    assert_as_reported(*lab.scenario(python, "crowd"))


def test_a_stack_past_the_limit_keeps_its_inner_frames_and_says_so(lab):
    reader, said = lab.scenario("debian", "too_deep")
    ((tid, expected),) = said["stacks"].items()
    stack = reader.stacks()[int(tid)]
    assert places(stack) == expected[:2048]
    assert stack["has_gaps"]


@every_python
def test_a_fork_child_is_read_by_its_own_thread_ids(lab, python):
    _, said = lab.start([pythons.find(python), "-W", "ignore", WORKLOAD, "forked"])
    assert list(said["stacks"]) == [str(said["pid"])]
    assert_as_reported(lab.read(said["pid"]), said)


@every_python
def test_threads_in_another_pid_namespace_have_our_ids(lab, python):
    unshare = ["unshare", "--user", "--map-root-user", "--pid", "--fork"]
    if subprocess.run([*unshare, "true"], check=False).returncode != 0:
        pytest.skip("user namespaces are not allowed here")
    parent, said = lab.start([*unshare, pythons.find(python), WORKLOAD, "shapes"])
    search = ["grep", "-ls", f"^PPid:.{parent.pid}$", *statuses("/proc")]
    listed = subprocess.run(search, capture_output=True).stdout  # fails if any process has gone
    pid = int(Path(listed.decode().strip()).parent.name)
    ours = {own_id(status): status.parent.name for status in statuses(f"/proc/{pid}/task")}
    assert ours["1"] == str(pid)
    said["stacks"] = {ours[tid]: stack for tid, stack in said["stacks"].items()}
    assert_as_reported(lab.read(pid), said)


def statuses(folder):
    return list(Path(folder).glob("[0-9]*/status"))


def own_id(status):
    return status.read_text(errors="replace").partition("NSpid:")[2].splitlines()[0].split()[-1]


@every_python
def test_the_running_thread_holds_the_gil(lab, python):
    reader, spinner = lab.scenario(python, "gil")

    def holders():
        return [tid for tid, stack in reader.stacks().items() if stack["holds_gil"]]

    expected = [] if python in pythons.FREE_THREADED else [spinner]
    wait.until(
        lambda: holders() == expected, "the spinning thread to hold the GIL, if there is one"
    )
    assert len(reader.stacks()) == 2
    assert reader.ask(f"thread {os.getpid()}")[0]["outcome"] == "none"


@every_python
def test_a_subinterpreter_continues_the_stack_of_its_thread(lab, python):
    target, _ = lab.start([pythons.find(python), WORKLOAD, "subinterpreter"])
    reader = lab.read(target.pid)
    wait.until(lambda: names(reader.stacks()[target.pid]) == ["subinterpreter", "<module>"])
    print(file=target.stdin)
    expected = ["inner", "<module>", "subinterpreter", "<module>"]
    wait.until(lambda: names(reader.stacks()[target.pid]) == expected, "the inner frames")


def test_an_interpreter_has_no_frames_before_it_starts_and_after_it_ends(lab):
    program = "import os; os.write(1, b'null\\n'); os.read(0, 1)"
    embedder = pythons.find("3.14-shared")
    target, _ = lab.start(["env", "EMBED_PAUSE=1", embedder, "-c", program])
    reader = lab.read(target.pid)
    for expected in ([], ["<module>"]):
        assert names(reader.ask(f"thread {target.pid}")[0]) == expected
        print(file=target.stdin)
        reader.ask("read 300")
        target.stdout.readline()
    assert reader.ask(f"thread {target.pid}")[0]["outcome"] == "none"
    assert reader.stacks() == {}


@pytest.mark.full
def test_an_older_version_is_refused(lab):
    reader, _ = lab.scenario("3.8", "gil")
    assert reader.opened["support"] == "unknown version"
    assert "3.8 or older" in reader.opened["detail"]


def test_another_program_has_no_interpreter(lab):
    target, _ = lab.start(["sh", "-c", "echo null; read line"])
    assert lab.read(target.pid).opened["support"] == "absent"


@every_python
@pytest.mark.parametrize("scenario, count", [("restless", 2000), ("threads_come_and_go", 200)])
def test_a_thread_that_never_rests_gives_possible_stacks(lab, python, scenario, count):
    reader, _ = lab.scenario(python, scenario)
    busy = []

    def enough():
        busy.extend(stack for stack in reader.ask("read 500") if "switch" in names(stack))
        return len(busy) >= count

    wait.until(enough, "stacks of the busy threads", interval=0)
    # Without stopping the thread, every walk can be misled in the same way, though rarely.
    assert sum(not is_possible(stack) for stack in busy) <= len(busy) / 200


@pytest.mark.full
def test_a_thread_that_gets_its_cpu_back_gives_possible_stacks(lab):
    """On a busy node it stands still for many reads, and then runs beside the next."""
    target, _ = lab.start([pythons.find("3.10-shared"), WORKLOAD, "restless"])
    reader = lab.read(target.pid)
    cpus = os.sched_getaffinity(0)
    os.sched_setaffinity(target.pid, {min(cpus)})
    os.sched_setaffinity(reader.driver.pid, {max(cpus)})
    resumed = []
    for _ in range(1000):
        target.send_signal(signal.SIGSTOP)
        os.waitpid(target.pid, os.WUNTRACED)
        assert all(is_possible(stack) for stack in reader.ask("read 9"))
        target.send_signal(signal.SIGCONT)
        resumed += reader.ask("read 2")
    assert sum(not is_possible(stack) for stack in resumed) <= 3


@every_python
def test_code_at_a_reused_address_is_not_taken_for_the_old(lab, python):
    reader, _ = lab.scenario(python, "code_comes_and_goes")
    seen = set()

    def enough():
        leaves = (stack["frames"][0] for stack in reader.ask("read 50") if stack["frames"])
        seen.update(frame[:3] for frame in leaves if frame.name[1:].isdigit() and frame.line > 1)
        return len(seen) >= 150

    wait.until(enough, "many generated functions", interval=0)
    for name, file, line in seen:
        number = int(name[1:])
        assert (file, line) == (f"/{number}.py", 2 + number % 50)


def checksum_samples(reader, count, late_us):
    """Each sample that is in one of the two native functions, with the caller that it needs."""
    return [
        (sample, f"use_{checksum}")
        for sample in reader.ask(f"sample {count} {late_us}")
        for checksum in ("crc32", "adler32")
        if any(checksum in name for name in sample["native"])
    ]


@pythons_with_zlib
@pytest.mark.parametrize("late_us", [0, 4000])
def test_python_frames_go_with_the_native_function_that_they_called(lab, python, late_us):
    reader, _ = lab.scenario(python, "alternate")
    samples = checksum_samples(reader, 200, late_us)
    assert {caller for _, caller in samples} == {"use_crc32", "use_adler32"}
    shown = [(sample, caller) for sample, caller in samples if sample["frames"]]
    assert sum(names(sample)[0] != caller for sample, caller in shown) <= len(shown) * 0.02
    whole = [
        sample
        for sample, caller in samples
        if names(sample) == [caller, "take_turns", "alternate", "<module>"] and is_possible(sample)
    ]
    assert len(whole) >= len(samples) * 0.95
    for sample in whole:
        leaf = sample["frames"][0]
        assert "zlib." in linecache.getline(leaf.file, leaf.line)
        entries = [frame.call for frame in sample["frames"] if frame.is_entry]
        assert entries == list(range(sample["calls"]))


@pythons_with_zlib
def test_frames_beyond_the_stack_copy_come_from_the_live_stack(lab, python):
    reader, _ = lab.scenario(python, "alternate_deep")
    samples = checksum_samples(reader, 30, 0)
    assert not any(sample["reaches_root"] for sample, _ in samples)
    outer = ["take_turns", *["recurse_natively"] * 251, "alternate_deep", "<module>"]
    whole = [sample for sample, caller in samples if names(sample) == [caller, *outer]]
    assert len(whole) > len(samples) * 0.75
    assert all(sample["frames"][-1].call == sample["calls"] for sample in whole)


@pytest.mark.full
def test_the_checked_in_offsets_are_those_of_the_headers():
    folders = [pythons.headers(version) for version in pythons.VERSIONS]
    generated = subprocess.check_output([ROOT / "scripts/generate-python-offsets", *folders])
    assert generated == (ROOT / "pkg/sampler/runtimes/python/layouts.c").read_bytes()
