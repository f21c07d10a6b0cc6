"""`podprof convert` on real nsys captures, on folders of slices and on bad files."""

import gzip
import json
import os
import random
import shutil
import sqlite3

import pytest

from support import captures, exports, nsys, segments
from support.captures import SECRET, convert, faulty_install
from support.exports import MS, SECOND, Export
from support.report import Report


def converted(source, output, installs=""):
    result = convert(source, output, installs)
    assert result.returncode == 0, result.stderr
    return Report(output)


def raw_folder(folder, slices, **described):
    """`slices` maps a number to a file. Other keywords are files of JSON."""
    raw = folder / "raw"
    raw.mkdir(exist_ok=True)
    for number, path in slices.items():
        shutil.copyfile(path, raw / f"{number:06}{path.suffix}")
    for name, content in described.items():
        (raw / f"{name}.json").write_text(json.dumps({"formatVersion": 1} | content))
    return raw


def one_kernel(path, busy=250 * MS, **options):
    export = Export()
    export.kernel("gemm", 0, busy, export.call("cudaLaunchKernel", 0, SECOND))
    return export.write(path, SECOND, **options)


@pytest.mark.parametrize("version", nsys.VERSIONS)
def test_a_stream_becomes_a_whole_report_without_its_secret(version, tmp_path):
    stream = captures.stream(version)
    before = stream.read_bytes()
    report = converted(stream, tmp_path, nsys.INSTALLS)

    assert stream.read_bytes() == before
    assert {path.name for path in tmp_path.iterdir()} == {"manifest.json", *report.files}
    assert {"capture.nsys-rep", "timeline.json.gz", "report.html"} <= set(report.files)
    assert report.manifest["versions"]["nsys"].startswith(version)
    for name in ("nvtx_sum", "osrt_sum"):
        expected = captures.nsys_stats(captures.exported(version), [name])
        assert report.files[f"{name}.csv"].decode().splitlines() == expected
    assert report.findings == [] and not report.summary["partial"]
    assert report.summary["verdict"].startswith("No GPU work was traced")
    assert (report.summary["steps"]["range"], report.summary["steps"]["count"]) == ("step", 6)
    ranges = {row["name"]: row["cpuSeconds"] for row in report.summary["ranges"]}
    assert 0.24 < ranges["step"] <= ranges["never closed"] <= report.summary["tracedSeconds"] < 100

    assert SECRET.encode() in captures.exported(version).read_bytes()
    for name, content in report.files.items():
        plain = gzip.decompress(content) if name.endswith(".gz") else content
        assert name == "capture.nsys-rep" or SECRET.encode() not in plain, name


def test_real_cpu_samples_become_stacks(tmp_path):
    with sqlite3.connect(captures.exported()) as db:
        if not db.execute("SELECT 1 FROM sqlite_master WHERE name = 'COMPOSITE_EVENTS'").fetchall():
            pytest.skip("nsys could not sample the CPU on this machine")
        (taken,) = db.execute("SELECT count(*) FROM COMPOSITE_EVENTS WHERE cpuCycles").fetchone()
    report = converted(captures.exported(), tmp_path)
    assert report.samples == taken and "profile.pb.gz" in report.files
    assert report.count("main", "spin") == report.count("spin") > taken / 2
    assert report.summary["processes"][0]["name"] == "nvtx_steps"


@pytest.mark.parametrize("version", nsys.VERSIONS)
def test_gpu_work_reads_the_same_in_each_version_s_own_tables(version, tmp_path):
    export = Export()
    export.kernel("void gemm<float>(int)", 0, MS, export.call("cudaLaunchKernel_v7000", 0, 9))
    export.copy(
        MS, 3 * MS, 4096, export.call("cudaMemcpy_v3020", MS, 3 * MS), host=exports.PAGEABLE
    )
    export.memset(3 * MS, 4 * MS, 64, export.call("cudaMemsetAsync_v3020", 3 * MS, 4 * MS))
    if version != nsys.OLD:  # which has no table for graphs
        export.graph(4 * MS, 9 * MS, export.call("cudaGraphLaunch_v10000", 4 * MS, 5 * MS))
    made = export.write(tmp_path / "made.sqlite", 10 * MS)
    real = captures.in_real_tables(made, version, tmp_path / "real.sqlite")
    expected, found = converted(made, tmp_path / "made"), converted(real, tmp_path / "real")
    for field in ("kernels", "copies", "pageableCopies", "blockingCopies", "cudaCalls"):
        assert found.summary[field] == expected.summary[field] != [], field
    for name in captures.REPORTS[2:]:
        assert found.files[f"{name}.csv"] == expected.files[f"{name}.csv"]


def test_a_report_file_converts_in_its_own_folder_with_the_nsys_on_path(tmp_path):
    source = captures.exported().with_suffix(".nsys-rep")
    inside = shutil.copyfile(source, tmp_path / "capture.nsys-rep")
    environment = {"PATH": nsys.install().target}
    result = segments.run("bin/podprof", "convert", inside, "-o", tmp_path, env=environment)
    assert result.returncode == 0, result.stderr
    assert Report(tmp_path).files["capture.nsys-rep"] == source.read_bytes()


def test_slices_add_up_and_their_gaps_and_losses_are_reported(tmp_path):
    stream, began = captures.stream(), 1_760_000_000_000
    cut = tmp_path / "cut.qdstrm"
    cut.write_bytes(stream.read_bytes()[:100_000])
    times = [
        {"number": n, "startedAt": began + n * 60_000, "endedAt": began + n * 60_000 + 58_000}
        for n in range(5)
    ]
    limit = {"code": "CaptureLimitReached", "severity": "warning", "message": "Full.", "remedy": ""}
    raw = raw_folder(
        tmp_path,
        {0: stream, 1: stream, 3: cut},
        recording={"slices": times, "endReason": "stopped", "findings": [limit]},
        context={"source": {"pod": "train-0"}},
    )
    report = converted(tmp_path, tmp_path, nsys.install().folder)

    summary = report.summary
    assert set(report.codes) == {
        "CaptureLimitReached",
        "CaptureTruncated",
        "SlicesMissing",
        "GapsBetweenSlices",
    }
    assert report.finding("SlicesMissing")["message"] == "Slices 2, 4 are missing."
    assert report.finding("CaptureTruncated")["message"].startswith("Slice 3: the file is cut off")
    assert summary["partial"] and summary["endReason"] == "stopped"
    assert report.manifest["source"] == {"pod": "train-0"}
    assert [(s["file"], s["startSeconds"], s["gapBeforeSeconds"]) for s in summary["slices"]] == [
        ("capture.nsys-rep", 0, 0),
        ("capture-1.nsys-rep", 60, 2),
    ]
    assert "capture-1.nsys-rep" in report.files and summary["steps"]["count"] == 12
    assert len(list(raw.iterdir())) == 5


def test_slices_past_the_limit_are_left_out_and_said_to_be(tmp_path):
    one = one_kernel(tmp_path / "a.sqlite")
    report = converted(raw_folder(tmp_path, {0: one, 2000: one, 999999: one}), tmp_path / "out")
    assert len(report.summary["slices"]) == 1 and report.summary["partial"]
    assert "2000" in report.finding("CaptureLimitReached")["message"]


def test_the_time_between_slices_is_not_idle(tmp_path):
    one_kernel(tmp_path / "raw/000000.sqlite")
    one_kernel(tmp_path / "raw/000001.sqlite", 750 * MS, wall_ns=exports.WALL_NS + 9 * SECOND)
    report = converted(tmp_path / "raw", tmp_path / "out")
    assert report.summary["gpuTime"]["idlePercent"] == 50
    assert report.summary["headline"]["durationSeconds"] == 10
    assert [gap["startSeconds"] for gap in report.summary["idleGaps"]] == [0.25, 9.75]
    assert "8.00 s were not traced" in report.finding("GapsBetweenSlices")["message"]
    assert not report.summary["partial"]


def test_a_real_capture_with_no_events_is_a_finding(tmp_path):
    report = converted(captures.stream(trace="none", sample="none"), tmp_path, nsys.INSTALLS)
    assert report.finding("EmptyCapture")["severity"] == "error"
    assert "EmptyCapture" in report.summary["verdict"]


@pytest.mark.parametrize(
    ("call", "remedy"),
    [(None, "spawn"), ("cudaLaunchKernel", "cuda-sw"), ("cudaGraphLaunch", "cuda-graphs")],
)
def test_a_gpu_with_no_kernels_is_a_finding_with_a_remedy_by_evidence(call, remedy, tmp_path):
    export = Export()
    export.rows["TARGET_INFO_GPU"].append((0, "H100"))
    export.rows["META_DATA_CAPTURE"].append(("CAPTURE_EVENT_TYPE", "Cuda"))
    export.range("step", 0, SECOND)
    if call:
        export.call(call, 0, MS)
    report = converted(export.write(tmp_path / "in.sqlite", SECOND), tmp_path)
    assert remedy in report.finding("NoGpuActivity")["remedy"]


def test_only_known_failures_are_taken_from_the_diagnostics(tmp_path):
    export = Export()
    export.kernel("gemm", 0, SECOND)
    export.rows["DIAGNOSTIC_EVENT"] = [
        (2, "No NVTX events collected. Does the process use NVTX?"),
        (3, f"{SECRET} failed: CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED\n{SECRET}"),
    ]
    export.rows["PROCESSES"] = [(100, f"/bin/train --token={SECRET}")]
    export.sample(1, ["main", "work"])
    report = converted(export.write(tmp_path / "in.sqlite", SECOND), tmp_path)
    assert report.codes == ["CuptiInUse"]
    assert SECRET not in json.dumps(report.summary)


def test_non_fatal_errors_keep_the_report_and_broken_order_has_its_own_code(tmp_path):
    said = "Wrong event order has been detected\nImportation succeeded with non-fatal errors"
    install = faulty_install(tmp_path, f'$real "$@"; echo "{said}"; exit 3')
    report = converted(captures.stream(), tmp_path / "out", install)
    assert {finding["severity"] for finding in report.findings} == {"warning"}
    assert report.codes == ["EventOrderBroken", "ImportedWithErrors"]
    assert "nvtx_sum.csv" in report.files and not report.summary["partial"]


@pytest.mark.parametrize(
    ("script", "code", "evidence"),
    [
        ("echo Cpu event chronological order was broken; exit 1", "EventOrderBroken", "Cpu event"),
        ("echo An unknown error occurred; exit 1", "ImportFailed", "An unknown error occurred"),
        ("kill -9 $$", "ImportFailed", "want of memory"),
        ("exit 0", "ImportFailed", "wrote nothing"),
    ],
)
def test_a_stream_that_never_converts_gets_a_report_of_why(script, code, evidence, tmp_path):
    raw = raw_folder(tmp_path, {0: captures.stream()}, context={})
    report = converted(raw, tmp_path, faulty_install(tmp_path, script))
    (finding,) = report.findings
    assert (finding["code"], finding["severity"]) == (code, "error")
    assert evidence in finding["message"] and code in report.summary["verdict"]
    assert code == "EventOrderBroken" or "podprof convert" in finding["remedy"]


def test_a_caller_that_can_retry_gets_enomem_and_no_manifest(tmp_path):
    raw = raw_folder(tmp_path, {0: one_kernel(tmp_path / "a.sqlite"), 1: captures.stream()})
    install = faulty_install(tmp_path, "kill -9 $$")
    result = segments.run("drivers/nsys_convert", "retry", raw, tmp_path / "out", install)
    assert result.returncode == 1 and "no memory: " in result.stderr, result.stderr
    assert not list(tmp_path.glob("out/*"))


def test_the_importer_gets_none_of_the_environment(tmp_path):
    install = faulty_install(tmp_path, 'echo "key: [$AWS_SECRET_ACCESS_KEY]"; exit 1')
    environment = os.environ | {"PODPROF_NSYS": str(install), "AWS_SECRET_ACCESS_KEY": SECRET}
    result = segments.run(
        "bin/podprof", "convert", captures.stream(), "-o", tmp_path / "out", env=environment
    )
    assert result.returncode == 1 and "key: []" in result.stderr


def test_a_missing_importer_is_named_with_its_version(tmp_path):
    other = tmp_path / "other.qdstrm"
    other.write_bytes(
        captures.stream().read_bytes().replace(b"Stream 2026.1", b"Stream 2026.10", 1)
    )
    for stream, installs, words in [
        (captures.stream(), "", ["nsys 2026.1", "found no nsys", "ImporterMissing"]),
        (captures.stream(), captures.target_half(nsys.NEW).folder, ["without its QdstrmImporter"]),
        (other, nsys.install().folder, ["nsys 2026.10", "only 2026.1.", "ImporterVersionMismatch"]),
    ]:
        result = convert(stream, tmp_path / "out", installs)
        assert result.returncode == 1 and all(w in result.stderr for w in words), result.stderr


def foreign_database(path, sql):
    with sqlite3.connect(path) as db:
        db.executescript(sql)
    return path.read_bytes()


STRINGS = "CREATE TABLE StringIds (id, value);"
BAD_FILES = {
    "empty.qdstrm": (lambda _: b"", "the file is empty"),
    "text.nsys-rep": (lambda _: b"<html>Access denied</html>", "not an nsys capture"),
    "cut.qdstrm": (lambda _: captures.stream().read_bytes()[:-9], "cut off"),
    "cut.nsys-rep": (
        lambda _: captures.exported().with_suffix(".nsys-rep").read_bytes()[:5000],
        "cut off",
    ),
    "cut.sqlite": (lambda path: one_kernel(path).read_bytes()[:-4096], "cut off"),
    "foreign.sqlite": (lambda path: foreign_database(path, "CREATE TABLE t (a)"), "not an nsys"),
    "columns.sqlite": (
        lambda path: foreign_database(path, f"{STRINGS} CREATE TABLE OSRT_API (start, end)"),
        "OSRT_API has no column nameId",
    ),
}


@pytest.mark.parametrize("name", BAD_FILES)
def test_a_bad_file_is_named_with_its_cause_and_an_earlier_report_stays(name, tmp_path):
    make, cause = BAD_FILES[name]
    path, output = tmp_path / name, tmp_path / "out"
    path.write_bytes(make(path))
    earlier = converted(one_kernel(tmp_path / "good.sqlite"), output).files
    for result in (convert(path, output, nsys.INSTALLS), captures.stats(path)):
        assert result.returncode == 1, result.stderr
        assert name in result.stderr and cause in result.stderr
    assert Report(output).files == earlier and len(list(output.iterdir())) == len(earlier) + 1


@pytest.mark.parametrize("rounds", [6, pytest.param(300, marks=pytest.mark.full)])
def test_wild_values_and_flipped_bytes_never_crash(rounds, tmp_path):
    export, chance = Export(), random.Random(rounds)
    for start in range(0, 20 * MS, MS):
        export.range("step", start, start + MS)
        export.kernel("gemm", start, start + 9, export.call("cudaLaunchKernel", start, start + 5))
        export.copy(start, start + 9, 10, export.call("cudaMemcpy", start, start + 5))
        export.os_call("poll", start + 9, start + MS, ["main", "poll"])
        export.sample(start, ["main", "work"])
    wild = [None, -1, 0, 2**31, 2**40, 2**63 - 1, -(2**63), 1e300, "text", b"\xff"]
    for turn in range(rounds):
        path = export.write(tmp_path / "wild.sqlite", 20 * MS)
        with sqlite3.connect(path) as db:
            names = [name for (name,) in db.execute("SELECT name FROM sqlite_master")]
            for table in chance.choices([name for name in names if name in exports.TABLES], k=12):
                column = chance.choice(exports.TABLES[table].split()[:10])
                change = f"UPDATE {table} SET {column} = ? WHERE rowid % 7 = 1"
                db.execute(change, [chance.choice(wild)])
        content = bytearray(path.read_bytes())
        for _ in range(turn % 2 * 30):
            content[chance.randrange(4096, len(content))] = chance.randrange(256)
        path.write_bytes(content)
        for result in (convert(path, tmp_path / "out"), captures.stats(path)):
            refused = result.returncode == 1 and "wild.sqlite: the export" in result.stderr
            assert result.returncode == 0 or refused, result.stderr
            assert "Sanitizer" not in result.stderr, result.stderr
