"""`podprof run` as a command: what it leaves alone, what it returns and what it says."""

import errno
import os
import signal

import pytest

from support import guest, sampling, segments, wait
from support.sampling import Run, assert_complete, assert_split, build, needs_root, scenes

pytestmark = sampling.needs_perf


def test_an_ordinary_user_gets_the_split_of_a_program_without_frame_pointers():
    user = sampling.as_user(61000) if os.geteuid() == 0 else []
    run = Run(under=user, plain=True).command(build("split.c"), 1.5)
    assert run.code == 0
    assert_split(run.report, "main", samples=100)
    assert_complete(run.report)
    assert "heavy" in run.stderr and str(run.folder / "report.html") in run.stderr
    quality = run.report.quality
    assert quality["lostSamples"] == 0 and quality["namedFramesPercent"] > 80
    assert 0 < quality["samplerCpuSeconds"] < 1
    assert 0 < quality["samplerPeakMemoryBytes"] < 64 << 20


def test_the_command_keeps_its_streams_environment_limits_and_exit_code():
    script = 'cat; echo "$WORD $(ulimit -n)"; ls /proc/$$/fd; echo oops >&2; exit 7'
    run = Run(under=["prlimit", "--nofile=300:", "env", "WORD=a b"])
    run.command("sh", "-c", script, given="input\n")
    assert (run.code, run.stdout) == (7, "input\na b 300\n0\n1\n2\n")
    assert run.stderr.startswith("oops\n")
    assert run.report.summary["source"]["exitCode"] == 7
    assert run.report.summary["exit"]["reason"] == "Error"


def test_a_crash_gives_a_report_and_the_shells_code():
    run = Run(under=["prlimit", "--core=0"]).command(scenes(), "crash", 1)
    assert run.code == 128 + signal.SIGSEGV
    assert_split(run.report, "main")
    assert not run.report.summary["partial"]
    ending = run.report.summary["exit"]
    assert (ending["code"], ending["signal"], ending["signalName"]) == (139, 11, "SIGSEGV")
    assert "main" in ending["lastStacks"][0]["frames"]
    assert run.report.summary["headline"]["cause"] == "Crash"


def test_a_program_that_lives_a_tenth_of_a_second_has_names():
    report = sampling.profile(build("split.c"), 0.1, options=["--frequency=999"])
    assert_split(report, "main")
    assert report.summary["endReason"] == "target-exited"


@pytest.mark.parametrize("command, code", [("/no/such/program", 127), ("/etc/passwd", 126)])
def test_a_command_that_cannot_run_leaves_no_report(command, code):
    run = Run().command(command)
    assert run.code == code and command in run.stderr
    assert list(run.folder.iterdir()) == []


def test_a_signal_goes_to_the_command():
    run = Run()
    script = "trap 'exit 5' TERM; echo ready; while :; do :; done"
    with sampling.waiting(*run.words, "--", "sh", "-c", script) as process:
        process.terminate()
        assert run.finish(process).code == 5
    assert run.report.summary["source"]["exitCode"] == 5
    assert run.report.summary["exit"]["reason"] == "Stopped"
    assert "Crash" not in [cause["code"] for cause in run.report.summary["causes"]]


def test_a_killed_run_leaves_the_command_running_and_its_segments_whole():
    run = Run()
    script = f"{build('split.c')} 1; echo ready; read _; echo finished"
    with sampling.waiting(*run.words, "--", "sh", "-c", script) as process:
        written = len(list(run.folder.glob("raw/*.segment")))
        wait.until(segments.segment_path(run.folder / "raw", written + 1).exists)
        process.kill()
        assert process.communicate("\n")[0] == "finished\n"
    report = segments.convert(run.folder / "raw", run.folder)
    assert_split(report, "main")
    assert "CaptureTruncated" in report.codes


def test_the_window_can_open_late_and_close_early():
    run = Run("--delay=300ms", "--duration=1s")
    with sampling.waiting(*run.words, "--", scenes(), "naps", 0.2) as process:
        wait.until((run.folder / "manifest.json").exists)
        assert process.poll() is None
        assert run.finish(process, "\n").code == 0
    assert run.report.summary["endReason"] == "duration"
    assert run.report.summary["window"]["durationSeconds"] >= 0.99


# `tail` outlives the shell, until podprof has ended.
@pytest.mark.parametrize(
    "script", ["exit 3", "tail -s0.1 --pid=$PPID -f /dev/null >/dev/null 2>&1 & exit 3"]
)
def test_a_command_that_ends_inside_the_delay_is_a_finding(script):
    run = Run("--delay=1h").command("sh", "-c", script)
    assert run.code == 3
    assert "ExitedBeforeCapture" in run.report.codes and "ExitedBeforeCapture" in run.stderr


def test_ctrl_c_inside_the_delay_is_a_finding():
    run = Run("--delay=1h")
    with sampling.started("cat") as target, run.attached(target.pid) as process:
        process.send_signal(signal.SIGINT)
        assert run.finish(process).code == 1
    assert "CaptureCancelled" in run.report.codes


def test_process_chooses_by_command_line():
    script = f"{scenes()} signalled 0.5; {build('split.c')} 1"
    report = sampling.profile("sh", "-c", script, options=["--process", "^[^ ]*/split 1$"])
    assert [process["name"] for process in report.summary["processes"]] == ["split"]
    assert report.count("main", "heavy") > 50


def test_a_pattern_that_matches_nothing_is_a_finding():
    assert "TargetNotFound" in sampling.profile("true", options=["--process=nothing"]).codes


def test_ctrl_c_ends_the_capture_of_a_pid_and_not_the_process():
    run = Run()
    with sampling.started(build("split.c"), 600) as target, run.attached(target.pid) as process:
        wait.until(segments.segment_path(run.folder / "raw", 0).exists)
        process.send_signal(signal.SIGINT)
        assert run.finish(process).code == 0
        assert target.poll() is None
    assert run.report.share("main", "work") > 0.9


def test_a_folder_that_holds_a_report_is_not_touched():
    run = Run().command("true")
    manifest = run.report.manifest
    assert (run.command("echo", "ran").code, run.stdout) == (2, "")
    assert "already holds a report" in run.stderr
    assert sampling.Report(run.folder).manifest == manifest


@pytest.mark.parametrize(
    "words, code, message",
    [
        (["--duration=banana", "true"], 2, "--duration"),
        (["--colour", "true"], 2, "unknown option --colour"),
        (["--process=(", "true"], 2, "--process"),
        (["--pid=1", "true"], 2, "either a command"),
        ([], 2, "either a command"),
        (["--pid=2147483647"], 1, "no process 2147483647"),
    ],
)
def test_wrong_usage_is_named(words, code, message):
    run = Run(*words)
    with sampling.started(*run.words) as process:
        assert run.finish(process).code == code
    assert message in run.stderr and not run.folder.exists()


@pytest.mark.parametrize(
    "code, finding", [(errno.EPERM, "PerfBlockedBySeccomp"), (errno.ENODEV, "PerfUnavailable")]
)
def test_a_refused_run_prints_the_cause_and_the_fix_and_still_runs_the_command(code, finding):
    run = Run(under=sampling.refusing("perf_event_open", code))
    run.command("sh", "-c", "echo ran; exit 4")
    assert (run.code, run.stdout) == (4, "ran\n")
    said = " ".join(run.stderr.split())
    assert run.report.finding(finding)["message"] in said
    assert run.report.finding(finding)["remedy"] in said


@needs_root
def test_another_users_process_is_refused_with_the_fix():
    with sampling.waiting(scenes(), "naps", 0.2) as target:
        run = Run(under=sampling.as_user(61000), plain=True).workload(target)
    assert run.code == 1
    assert "as root" in run.report.finding("CapabilityMissing")["remedy"]


@needs_root
def test_a_full_disk_ends_the_capture_and_not_the_command():
    run = Run()
    run.folder.mkdir()
    script = f'mount -t tmpfs -o size=8k none {run.folder} && exec "$@"'
    run.words = ["unshare", "--mount", "sh", "-c", script, "sh", *run.words]
    run.command("sh", "-c", f"{build('split.c')} 2.5; exit 9")
    assert run.code == 9 and "No space left on device" in run.stderr


@pytest.mark.full
@pytest.mark.skipif(bool(guest.unavailable()), reason=str(guest.unavailable()))
def test_debians_default_paranoid_level_is_named_and_the_fix_works():
    run = Run(plain=True)
    user = " ".join(map(str, [*sampling.as_user(61000), *run.words[:2]]))
    result = guest.run(f"""
        {user} -o {run.folder}1 -- {build("split.c")} 0.2
        echo FIXED
        sysctl -q kernel.perf_event_paranoid=2
        {user} -o {run.folder}2 -- {build("split.c")} 2
    """)
    assert result.returncode == 0, result.stdout
    before, after = " ".join(result.stdout.split()).split("FIXED")
    assert "ParanoidTooHigh" in before and "kernel.perf_event_paranoid is 3" in before
    assert "sysctl kernel.perf_event_paranoid=2" in before
    assert "ParanoidTooHigh" not in after and "of the time in heavy" in after


@needs_root
def test_on_a_read_only_disk_the_command_runs_without_a_profile():
    run = Run()
    run.folder.mkdir()
    script = f'mount -t tmpfs -o ro none {run.folder} && exec "$@"'
    run.words = ["unshare", "--mount", "sh", "-c", script, "sh", *run.words]
    run.command("sh", "-c", "echo trained; exit 7")
    assert (run.code, run.stdout) == (7, "trained\n")
    assert "Read-only file system" in run.stderr and "without a profile" in run.stderr
