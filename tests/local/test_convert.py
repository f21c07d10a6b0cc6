"""`podprof convert` on captures whose content is known."""

import json
import os
import re
import resource
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from support.report import Report
from support.segments import (
    COMPLETE,
    JIT,
    KERNEL,
    MARKER,
    PERIOD_NS,
    PYTHON,
    WAITING,
    Frame,
    Samples,
    Thread,
    convert,
    encode,
    report_of,
    run,
    seal,
    segment_path,
    write_capture,
)

ROOT = Path(__file__).resolve().parents[2]
BUSY = [Samples(["main", "hot"], 75), Samples(["main", "cold"], 25)]
GENERATED = Frame("", JIT, "[generated code]")
NUMBA = Frame("call_cfunc", file="/usr/lib/python3/site-packages/numba/_dispatcher.so")
JVM = Frame("JavaCalls::call_helper", file="/usr/lib/jvm/lib/server/libjvm.so")
UNNAMED = Frame("", file="/opt/lib/libsecret.so", address=0x4A10)
EXITED = {"endReason": "target-exited"}
DENIED = {"code": "ParanoidTooHigh", "severity": "error", "message": "Level 4.", "remedy": "Use 2."}


def step(line):
    return Frame("step", PYTHON, "/app/train.py", line)


def test_a_healthy_capture_gives_a_whole_report_without_findings(tmp_path):
    source = {"pod": "train-0", "image": "trainer:1", "node": "node-a"}
    source["owners"] = [{"apiVersion": "batch/v1", "kind": "Job", "name": "train"}]
    context = {"source": source, "options": {"profile": "cpu"}, "versions": {"kernel": "6.1"}}
    report = report_of(tmp_path, [BUSY] * 3, context=context)

    assert set(os.listdir(tmp_path)) == {*report.files, "manifest.json", "raw"}
    assert set(report.files) == {"stacks.folded", "profile.pb.gz", "summary.json", "report.html"}
    assert report.manifest["source"] == report.summary["source"] == source
    assert set(report.manifest["versions"]) == {"kernel", "converter"}
    assert report.stacks == {("main", "hot"): 225, ("main", "cold"): 75}
    assert (report.findings, report.summary["partial"]) == ([], False)
    assert report.summary["verdict"] == (
        "The main thread spends 75% of the time in hot (server). "
        "Make that function cheaper, or call it less often."
    )
    assert report.summary["headline"] == {
        "cause": "HotFunction",
        "samples": 300,
        "durationSeconds": 3,
        "topFunction": "hot",
        "topFunctionPercent": 75,
    }


def test_each_kind_of_frame_is_spelled_out_and_counted(tmp_path):
    deep = ["main", step(12), UNNAMED, Frame("do_syscall_64", KERNEL)]
    cut = [Frame("[truncated]", MARKER), step(14), step(14), "gemm"]
    samples = [Samples(deep, 60), Samples(cut, 30, flags=0), Samples([], 10, flags=0)]
    report = report_of(tmp_path, [samples], lost=1)

    assert report.files["stacks.folded"].decode().splitlines() == [
        "main;step (train.py:12);libsecret.so+0x4a10;do_syscall_64_[k] 60",
        "[truncated];step (train.py:14);step (train.py:14);gemm 30",
        "[no stack] 10",
    ]
    first = report.summary["topTotal"][0]
    assert (first["name"], first["self"], first["total"]) == ("step (train.py)", 0, 90)
    assert report.summary["verdict"].startswith(
        "The main thread spends 90% of the time in step (train.py:12)"
    )
    assert report.quality == {
        "samples": 100,
        "lostSamples": 1,
        "tornReads": 2,
        "completeStacksPercent": 60,
        "namedFramesPercent": round(100 * 270 / 330, 2),
        "samplerCpuSeconds": 0.005,
        "samplerPeakMemoryBytes": 8_000_000,
        "segments": 1,
        "missingSegments": 0,
        "damagedSegments": 0,
    }


def test_processes_and_threads_are_listed_once_each_busiest_first(tmp_path):
    shares = {
        Thread(7, 7, "sh", "sh"): 5,
        Thread(9, 9, "python", "python", "1"): 40,
        Thread(7, 7, "python", "python", "0"): 30,
        Thread(7, 8, "python", "loader", "0"): 25,
    }
    summary = report_of(tmp_path, [[Samples(["f"], n, t) for t, n in shares.items()]]).summary
    processes = [(p["pid"], p["name"], p["rank"], p["samples"]) for p in summary["processes"]]
    assert processes == [(7, "python", "0", 60), (9, "python", "1", 40)]
    assert [(t["tid"], t["samples"]) for t in summary["threads"]] == [(9, 40), (7, 35), (8, 25)]


def test_samples_taken_at_a_lower_frequency_count_for_more(tmp_path):
    raw = write_capture(tmp_path / "raw", [[Samples(["early"])] * 100], end="")
    slower = encode(1, [Samples(["late"])] * 40, period=PERIOD_NS * 5 // 2, end="duration")
    segment_path(raw, 1).write_bytes(slower)
    assert convert(raw, tmp_path).stacks == {("early",): 100, ("late",): 100}


def test_names_cannot_break_a_line_or_steer_the_terminal(tmp_path):
    write_capture(tmp_path / "raw", [[Samples(["a;b\n1\r\u2028", b"\x1b[2J\xc2\x9b\xff"], 100)]])
    result = run("bin/podprof", "convert", tmp_path, "-o", tmp_path)
    assert Report(tmp_path).stacks == {("a:b 1  ", " [2J \ufffd"): 100}
    assert " [2J \ufffd" in result.stdout and "\x1b" not in result.stdout


def test_go_tool_pprof_reads_the_profile_with_its_lines_and_labels(tmp_path):
    if not shutil.which("go"):
        pytest.skip("go is not on PATH")
    loader = Thread(7, 8, "python", "loader", "0")
    samples = [Samples(["main", step(12)], 75, loader), Samples(["main", "ns::cold(int)"], 25)]
    report_of(tmp_path, [samples] * 2)

    def pprof(*flags):
        command = ["go", "tool", "pprof", "-unit=s", *flags, tmp_path / "profile.pb.gz"]
        result = subprocess.run(command, capture_output=True, text=True, check=True)
        assert "binary" not in result.stderr.replace("Main binary filename not available", "")
        return result.stdout

    top = pprof("-top", "-lines")
    assert "Type: cpu" in top and "Duration: 2s" in top
    assert re.search(r"1.50s 75.00% .* step \(train.py\) /app/train.py:12", top), top
    assert re.search(r"0.50s 25.00% .* ns::cold", top), top
    for label in ("process=python", "thread=loader", "rank=0", "tid=8"):
        assert "accounting for 1.50s, 75.00%" in pprof("-top", f"-tagfocus={label}")


@pytest.mark.parametrize(
    "samples, options, codes, words",
    [
        ([], {}, ["NoSamples"], "wall"),
        ([], {"end": "failed", "findings": [DENIED]}, ["ParanoidTooHigh"], "Level 4"),
        ([Samples(["poll"], 2)], {}, ["MostlyIdle"], "wall"),
        ([Samples(["poll"], 2, flags=COMPLETE | WAITING)], {"profiler": "wall"}, [], ""),
        ([Samples(["main", UNNAMED], 100)], {}, ["SymbolsMissing"], "/opt/lib/libsecret.so"),
        ([Samples([UNNAMED] * 3 + ["sin"], 100)], {}, ["SymbolsMissing"], "libsecret.so"),
        ([Samples([UNNAMED, UNNAMED, "worker"], 100)], {}, [], ""),
        ([Samples([UNNAMED, step(1), UNNAMED], 100)], {}, [], ""),
        (
            [Samples(["main", "step"], 30), Samples([UNNAMED] * 3, 300, flags=COMPLETE | WAITING)],
            {"profiler": "wall"},
            [],
            "",
        ),
        ([Samples([step(1), NUMBA, GENERATED], 100)], {}, ["SymbolsMissing"], "NUMBA_DISABLE_JIT"),
        ([Samples([JVM, GENERATED], 100)], {}, ["SymbolsMissing"], "Compiler.perfmap"),
        ([Samples([step(1), "mkldnn_convolution", GENERATED], 100)], {}, [], ""),
        (BUSY, {"lost": 25}, ["SamplesLost"], "50 of 250"),
    ],
)
def test_findings_follow_from_the_content(tmp_path, samples, options, codes, words):
    report = report_of(tmp_path, [samples] * 2, **options)
    assert report.codes == codes
    assert words in json.dumps(report.findings)
    assert all(f["remedy"] for f in report.findings)
    assert all(f == DENIED or f["severity"] == "warning" for f in report.findings)
    assert not report.summary["partial"]


@pytest.mark.parametrize(
    "segments, context, codes, partial",
    [
        ([BUSY], {}, ["CaptureTruncated"], True),
        ([BUSY], {"endReason": "target-exited"}, [], False),
        ([BUSY], {**EXITED, "targetEndedAt": "2001-01-01T00:00:00Z"}, [], False),
        ([BUSY], {**EXITED, "targetEndedAt": "2201-01-01T00:00:00Z"}, ["AgentLost"], True),
        ([BUSY], {"endReason": "stopped", "partial": True}, ["CaptureTruncated"], True),
        ([BUSY], {"findings": [DENIED]}, ["ParanoidTooHigh"], True),
        ([], {}, ["NothingRecorded"], True),
        ([], {"findings": [DENIED], "endReason": "failed"}, ["ParanoidTooHigh"], False),
    ],
)
def test_a_capture_without_its_last_segment(tmp_path, segments, context, codes, partial):
    report = report_of(tmp_path, segments, end="", context=context)
    assert (report.codes, report.summary["partial"]) == (codes, partial)


def test_a_segment_of_another_capture_is_named(tmp_path):
    raw = write_capture(tmp_path / "raw", [BUSY] * 4)
    segment_path(raw, 2).write_bytes(encode(2, BUSY, seconds=100))

    finding = convert(raw, tmp_path).finding("SegmentsMixed")

    assert finding["message"] == "Segment 2 does not begin where segment 1 ends."


def test_missing_and_damaged_segments_are_named_and_the_rest_is_kept(tmp_path):
    raw = write_capture(tmp_path / "raw", [BUSY] * 12)
    for number in (0, 2, 3, 7, 8):
        segment_path(raw, number).unlink()
    os.truncate(segment_path(raw, 5), 40)
    shutil.copy(segment_path(raw, 1), segment_path(raw, 6))
    os.mkfifo(segment_path(raw, 7))
    (tmp_path / "elsewhere").write_bytes(encode(8, BUSY))
    segment_path(raw, 8).symlink_to(tmp_path / "elsewhere")
    segment_path(raw, 9).write_bytes(encode(9, [Samples(["f"], 2**32 - 1)] * 2))

    report = convert(raw, tmp_path)
    assert report.summary["partial"] and report.samples == 400
    assert report.codes == ["SegmentsMissing", "SegmentsDamaged"]
    assert report.finding("SegmentsMissing")["message"] == "Segments 0, 2-3 are missing."
    assert re.match("Segments 5-9 .*cut off", report.finding("SegmentsDamaged")["message"])


@pytest.mark.parametrize("context", ['{"source": ', '{"formatVersion": 2}'])
def test_an_unreadable_context_costs_no_samples(tmp_path, context):
    raw = write_capture(tmp_path / "raw", [BUSY])
    (raw / "context.json").write_text(context)
    report = convert(raw, tmp_path)
    assert (report.samples, report.codes) == (100, ["ContextDamaged"])


def test_stacks_too_long_to_spell_out_are_cut_and_the_counts_stay_exact(tmp_path):
    trunk = ["x" * 4000] * 100
    report = report_of(tmp_path, [[Samples([*trunk, f"leaf{i}"]) for i in range(1000)]])
    assert report.codes == ["DetailReduced"]
    assert report.share("[rare stacks]") == report.share(trunk[0]) == 1
    assert report.summary["topSelf"][0]["name"] == "leaf0"


def test_one_stored_version_1_segment_converts(tmp_path):
    report = convert(ROOT / "tests/fixtures/version1.segment", tmp_path / "new/folder")
    assert report.stacks[("main", "step (train.py:12)")] == 9


@pytest.mark.parametrize(
    "content, words",
    [
        (None, "No such file or directory"),
        (b"", "is empty"),
        (encode(0, BUSY)[:-9], "cut off after"),
        (b"main;hot 75\n", "not a podprof segment"),
        (seal(b"", version=4), "version 4, and this podprof reads up to version 3: upgrade"),
        (seal(bytes(33 << 20)), "over the limit"),
    ],
    ids=["missing", "empty", "cut", "foreign", "newer", "huge"],
)
def test_bad_input_is_named_and_nothing_is_written(tmp_path, content, words):
    path = segment_path(tmp_path, 0)
    if content is not None:
        path.write_bytes(content)
    in_folder = "holds no segments" if content is None else words
    for source, expected in ((path, words), (tmp_path, in_folder)):
        result = run("drivers/convert", source, "-o", tmp_path / "out")
        assert result.returncode == 1
        assert expected in result.stderr and str(source) in result.stderr
        assert not (tmp_path / "out").exists()


def test_a_failed_write_leaves_no_manifest_and_no_scraps(tmp_path):
    before = report_of(tmp_path, [BUSY])

    def limit_file_size():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))

    result = run("drivers/convert", tmp_path, "-o", tmp_path, preexec_fn=limit_file_size)
    assert result.returncode == 1 and "report.html: write: File too large" in result.stderr
    assert set(os.listdir(tmp_path)) == {*before.files, "raw"}


def test_a_new_report_leaves_no_stacks_of_the_one_before(tmp_path):
    report_of(tmp_path, [BUSY])
    report_of(tmp_path, [[]])
    assert set(os.listdir(tmp_path)) == {"manifest.json", "summary.json", "report.html", "raw"}


@pytest.mark.parametrize(
    "arguments, code, words",
    [
        (["--help"], 0, "convert"),
        (["--version"], 0, "podprof 0."),
        (["convert", "--help"], 0, "Example"),
        ([], 2, "Usage"),
        (["banana"], 2, 'unknown command "banana"'),
        (["convert", "raw"], 2, "-o DIR"),
        (["convert", "-o", "out"], 2, "INPUT"),
        (["convert", "--banana"], 2, "--banana"),
    ],
)
def test_help_goes_to_stdout_and_wrong_usage_to_stderr(arguments, code, words):
    result = run("bin/podprof", *arguments)
    assert result.returncode == code
    assert words in (result.stderr if code else result.stdout)


def test_the_manual_describes_every_field(tmp_path):
    def keys(value):
        if isinstance(value, dict):
            yield from value
            value = list(value.values())
        for item in value if isinstance(value, list) else []:
            yield from keys(item)

    report = report_of(tmp_path, [BUSY], lost=50)
    manual = "".join((ROOT / f"docs/{page}.md").read_text() for page in ["reports", "causes"])
    assert {
        key for key in keys([report.summary, report.manifest]) if f"`{key}`" not in manual
    } == set()
