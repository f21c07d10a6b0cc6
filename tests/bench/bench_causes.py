"""Profiles programs with a planted cause each, and healthy ones, and scores the first cause.

The programs are in causes/. Those in causes/later/ were written after the rules, and are scored
apart. Each assigns `CASE` a literal with the fields of `Program`, and measures its own share with
causes/stopwatch.py. Exits with 1 if a target is missed.

    CAUSES_ONLY=REGEX   takes only the programs whose names match
    CAUSES_KEEP=DIR     keeps each program's report, output and own measurement in DIR/NAME
    CAUSES_RESCORE=1    runs no program, but converts and scores what DIR holds
"""

import ast
import collections
import contextlib
import dataclasses
import json
import math
import os
import re
import select
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from support import frameworks, limits, ports, targets, wait
from support.paths import BUILD

PODPROF = BUILD / "bin/podprof"
PROGRAMS = Path(__file__).resolve().parent / "causes"
SHARE_TOLERANCE = 10


@dataclasses.dataclass
class Program:
    path: Path
    code: str | None  # None for a healthy program
    function: str | None = None  # None where no code of the program's is responsible
    rank: int | None = None
    has_share: bool = True  # False where no one share is the right answer
    environment: str = "frameworks"
    threads: int = 1  # OMP_NUM_THREADS
    torchrun: int = 0  # how many ranks torchrun starts
    peer: str | None = None  # arguments of causes/peers.py, which runs outside the capture
    cpus: float | None = None
    memory_mib: int | None = None
    seconds: int = 5
    from_start: bool = False  # profiled from its start to its end, in place of `seconds`

    @property
    def name(self):
        return str(self.path.relative_to(PROGRAMS).with_suffix(""))


def find_programs(folder, pattern):
    for path in sorted(folder.glob("*.py")):
        for statement in ast.parse(path.read_text()).body:
            match statement:
                case ast.Assign(targets=[ast.Name(id="CASE")]):
                    program = Program(path, **ast.literal_eval(statement.value))
                    if re.search(pattern, program.name):
                        yield program


def read_marks(path):
    """The stopwatch's lines as (thread, kind, clock, the thread's CPU time)."""
    rows = [line.split() for line in path.read_text().split("\n")[:-1]]
    return [(int(thread), kind, float(clock), float(cpu)) for thread, kind, clock, cpu in rows]


def measured_percent(marks, begin, end):
    """The share of the window that the stopwatch timed, or None if the program times nothing."""
    threads = collections.defaultdict(list)
    for thread, kind, clock, cpu in marks:
        if kind != "warm":
            threads[thread].append((kind, clock, cpu))
    seconds = 0
    for own in threads.values():
        following = [*own[1:], (None, math.inf, 0)]
        for (kind, clock, cpu), (_, next_clock, next_cpu) in zip(own, following, strict=True):
            inside = min(next_clock, end) - max(clock, begin)
            if inside > 0 and kind == "start":
                seconds += inside
            elif inside > 0 and kind == "lap":
                seconds += inside * (1 - (next_cpu - cpu) / (next_clock - clock))
    return 100 * seconds / (end - begin) if threads else None


def kill_tree(pid):
    """By descent, since torchrun gives each rank a session of its own."""
    with contextlib.suppress(ProcessLookupError, FileNotFoundError):
        os.kill(pid, signal.SIGSTOP)
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            for child in children.read_text().split():
                kill_tree(int(child))
    with contextlib.suppress(ProcessLookupError):
        os.kill(pid, signal.SIGKILL)


@contextlib.contextmanager
def running(command, **options):
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, **options) as process:
        try:
            yield process
        finally:
            if process.poll() is None:
                kill_tree(process.pid)


def command_of(program, port):
    prefix = frameworks.prefix(program.environment)
    if not program.torchrun:
        return [prefix / "bin/python3", program.path]
    address = ["--master-addr=127.0.0.1", f"--master-port={port}"]
    return [prefix / "bin/torchrun", f"--nproc-per-node={program.torchrun}", *address, program.path]


def variables_of(program, port, marks):
    return os.environ | {
        "PYTHONPATH": str(PROGRAMS),
        "STOPWATCH": str(marks),
        "PORT": str(port),
        "OMP_NUM_THREADS": str(program.threads),
        "GLOO_SOCKET_IFNAME": "lo",
        "HF_HUB_OFFLINE": "1",
        "JAX_PLATFORMS": "cpu",
        "no_proxy": "127.0.0.1",
    }


def await_warm(process, marks):
    """Returns the id of the thread that said so."""

    def warm_thread():
        has_ended = process.poll() is not None
        thread = next((mark[0] for mark in read_marks(marks) if mark[1] == "warm"), None)
        if has_ended and not thread:
            raise RuntimeError(f"it ended with {process.returncode} before it was warm")
        return thread

    return wait.until(warm_thread, "the program to be warm", timeout=120)


def profile_running(process, seconds, folder):
    """Returns the window's two ends."""
    command = [PODPROF, "run", "-o", folder / "report", f"--duration={seconds}s"]
    with running([*command, f"--pid={process.pid}"], stderr=subprocess.PIPE, text=True) as podprof:
        # Its first line says that sampling has begun.
        said = podprof.stderr.readline()
        begin = time.monotonic()
        (folder / "podprof.txt").write_text(said + podprof.stderr.read())
        podprof.wait()
    if process.poll() is not None:
        raise RuntimeError(f"it ended with {process.returncode} while it was profiled")
    return begin, begin + seconds


def await_end(pid):
    """Returns when that was. The `podprof run` around it goes on, to write the report."""
    with contextlib.suppress(ProcessLookupError), open(os.pidfd_open(pid)) as ended:
        if not select.select([ended], [], [], 120)[0]:
            raise TimeoutError("it did not end")
    return time.monotonic()


def record(program, folder):
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    marks = folder / "stopwatch.txt"
    marks.touch()
    port = ports.free_port()
    command = command_of(program, port)
    with contextlib.ExitStack() as stack:
        output = stack.enter_context(open(folder / "output.txt", "w"))
        options = {
            "cwd": stack.enter_context(tempfile.TemporaryDirectory()),
            "env": variables_of(program, port, marks),
            "stdout": output,
            "stderr": output,
        }
        if program.peer:
            peer = [sys.executable, PROGRAMS / "peers.py", *program.peer.split()]
            stack.enter_context(running(peer, **options))
        if program.from_start:
            command = [PODPROF, "run", "-o", folder / "report", "--", *command]
        if program.cpus or program.memory_mib:
            options["preexec_fn"] = stack.enter_context(
                limits.cgroup(program.cpus, program.memory_mib)
            )
        started = time.monotonic()
        process = stack.enter_context(running(command, **options))
        thread = await_warm(process, marks)
        if program.from_start:
            window = started, await_end(thread)
            process.wait(120)
        else:
            window = profile_running(process, program.seconds, folder)
    measurement = {"percent": measured_percent(read_marks(marks), *window), "window": window}
    (folder / "measurement.json").write_text(json.dumps(measurement))


def read_causes(report):
    return json.loads((report / "summary.json").read_text())["causes"]


def convert_again(report):
    with tempfile.TemporaryDirectory() as scratch:
        command = [PODPROF, "convert", report / "raw", "-o", scratch]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        return read_causes(Path(scratch))


def names_the_plant(program, cause):
    # A lambda or a generator expression is part of the function that it is written in.
    function = (cause.get("function") or "").split(".<locals>.<")[0]
    return (
        cause.get("code") == program.code
        and program.function in (None, function)
        and program.rank in (None, cause.get("rank"))
    )


def describe(code, function, rank, percent):
    words = [code or "healthy", function, None if rank is None else f"rank {rank}"]
    return " ".join(filter(None, [*words, None if percent is None else f"{percent:.0f}%"]))


def score(program, causes, measured):
    """Prints the program's row, and returns "ok", "SHARE" or "WRONG"."""
    first = causes[0] if causes else {}
    result = "ok" if names_the_plant(program, first) else "WRONG"
    if result == "ok" and program.code and program.has_share:
        if abs(first.get("percent", math.inf) - measured) > SHARE_TOLERANCE:
            result = "SHARE"
    planted = describe(program.code, program.function, program.rank, measured)
    found = describe(*map(first.get, ["code", "function", "rank", "percent"]))
    others = "".join(f", {cause['code']}" for cause in causes[1:])
    print(f"{program.name:<32}{result:<7}{planted:<54}{found}{others}", flush=True)
    return result


def try_program(program, folder, rescores):
    try:
        if not rescores:
            record(program, folder)
        measured = json.loads((folder / "measurement.json").read_text())["percent"]
        causes = (convert_again if rescores else read_causes)(folder / "report")
    except (OSError, RuntimeError, subprocess.SubprocessError) as error:
        print(f"{program.name:<32}FAILED {error}", flush=True)
        with contextlib.suppress(FileNotFoundError):
            print((folder / "output.txt").read_text(errors="replace")[-2000:])
        return "FAILED"
    return score(program, causes, measured)


def show_scores(title, results):
    planted = [result for program, result in results if program.code]
    healthy = [result for program, result in results if not program.code]
    print(f"\n{title}: {len(planted)} with a planted cause, {len(healthy)} healthy")
    if planted:
        right = 100 * (planted.count("ok") + planted.count("SHARE")) / len(planted)
        targets.show("  first cause has the right code and function", right, "%", least=95)
        name = f"  of those, shares more than {SHARE_TOLERANCE} points off"
        targets.show(name, planted.count("SHARE"), target=0)
    if healthy:
        targets.show("  healthy programs with a cause", healthy.count("WRONG"), target=0)
    targets.show("  programs with no report", (planted + healthy).count("FAILED"), target=0)


def main(kept, pattern, rescores):
    groups = {
        "Written beside the rules": list(find_programs(PROGRAMS, pattern)),
        "Written after the rules": list(find_programs(PROGRAMS / "later", pattern)),
    }
    if not any(groups.values()):
        sys.exit(f"no program's name matches {pattern}")
    # The programs are sized for two cores, and those that plant contention must fill them.
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    print(f"{'program':<39}{'planted, by its own clock':<54}found")
    results = {
        title: [(each, try_program(each, kept / each.name, rescores)) for each in programs]
        for title, programs in groups.items()
        if programs
    }
    for title, group in results.items():
        show_scores(title, group)


if __name__ == "__main__":
    # So that the programs and their cgroups are removed then too.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("terminated"))
    keep, rescore = os.environ.get("CAUSES_KEEP"), bool(os.environ.get("CAUSES_RESCORE"))
    if rescore and not keep:
        sys.exit("CAUSES_RESCORE needs CAUSES_KEEP, the folder of an earlier run")
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(keep or temporary).resolve(), os.environ.get("CAUSES_ONLY", ""), rescore)
    sys.exit(1 if targets.misses else 0)
