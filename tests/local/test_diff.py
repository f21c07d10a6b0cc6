"""podprof diff."""

import gzip
import json
import shutil
import subprocess

import pytest

from support import segments
from support.browser import Browser
from support.exports import MS, Export
from support.merging import podprof, python
from support.paths import BUILD
from support.scenes import FORWARD, LOOP, call, installed, native, own, spends, steady, steps
from support.segments import Frame, Samples


def report(folder, parse, render, *, build=0, **options):
    """`build` moves the lines and the addresses."""
    unnamed = Frame("", file="/lib/libz.so.1", address=0x100 + build)
    samples = [
        Samples(["main", python("parse", 10 + build), unnamed], parse),
        Samples(["main", "render (int)"], render),
    ]
    return segments.report_of(folder, [samples], **{"end": "target-exited"} | options).folder


def diff(*arguments, code=0):
    result = podprof("diff", *arguments, "--json")
    assert result.returncode == code, result.stdout + result.stderr
    return json.loads(result.stdout)


def changes(summary):
    return {c["name"]: (c["beforeSeconds"], c["afterSeconds"]) for c in summary["changes"]}


@pytest.fixture(scope="module")
def before(tmp_path_factory):
    return report(tmp_path_factory.mktemp("before"), 400, 600, seconds=10)


def test_functions_are_compared_across_builds(before, tmp_path):
    after = report(tmp_path, 700, 600, build=5)
    summary = diff(before, after)
    assert changes(summary) == {"parse (train.py)": (4, 7), "[libz.so.1]": (4, 7)}
    assert summary["total"] == {"beforeSeconds": 10, "afterSeconds": 13, "changePercent": 30}
    assert (summary["per"], summary["findings"]) == ("run", [])
    table = [line.split() for line in podprof("diff", before, after).stdout.splitlines()]
    assert ["+30.0%", "4.00", "s", "7.00", "s", "parse", "(train.py)"] in table


@pytest.mark.parametrize(
    ("parse", "render", "code"),
    [(400, 600, 0), (500, 600, 0), (460, 660, 3), (550, 450, 3), (550, 100, 0)],
    ids=["same", "at-the-limit", "total", "one-function", "optimised"],
)
def test_the_gate(before, tmp_path, parse, render, code):
    summary = diff(before, report(tmp_path, parse, render), "--fail-above", "10%", code=code)
    assert summary["gate"] == {"limitPercent": 10, "failed": bool(code)}


def test_windows_of_other_lengths_and_rates_are_compared_per_second(before, tmp_path):
    after = report(tmp_path, 600, 900, seconds=30, end="duration", period=2 * segments.PERIOD_NS)
    summary = diff(before, after, "--fail-above=1%")
    assert (summary["per"], summary["changes"]) == ("second", [])
    assert diff(before, after, "--per=run")["total"]["changePercent"] == 200


def test_a_merged_report_counts_per_pod(before, tmp_path):
    twin = shutil.copytree(before, tmp_path / "twin")
    assert podprof("merge", before, twin, "-o", tmp_path).returncode == 0
    assert diff(before, tmp_path)["total"]["changePercent"] == 0


def test_a_file_with_parentheses_in_its_name_matches_across_lines(tmp_path):
    def copy(line, weight):
        stack = [own("step", line, "/app/train (1)(b).py")]
        return segments.report_of(tmp_path / str(line), [[Samples(stack, weight)]]).folder

    assert changes(diff(copy(3, 400), copy(9, 500))) == {"step (train (1)(b).py)": (4, 5)}


MEMCPY = native("memcpy", "/lib/libc.so.6")
STACK = installed("numpy/core/shape_base.py", "stack")
FETCH = [*LOOP, own("fetch", 7, "/app/data.py")]


def copying(folder, collate, log, root=LOOP):
    return steady(
        folder,
        spends(collate, *root, own("collate", 3, "/app/data.py"), STACK, MEMCPY),
        spends(log, *root, own("log"), MEMCPY),
        *steps(50),
    ).folder


def test_a_leaf_that_grew_is_named_with_its_caller(tmp_path):
    reports = copying(tmp_path / "a", 2, 5), copying(tmp_path / "b", 8, 5)
    summary = diff(*reports)
    assert {c["name"]: c["caller"] for c in summary["changes"]} == {
        "memcpy": "collate (data.py)",
        "stack (shape_base.py)": "collate (data.py)",
    }
    assert summary["verdict"].endswith(
        "in collate (data.py), from 0.2 s to 0.8 s, mostly in memcpy."
    )
    assert "0.2 s, mostly in" in diff(*reversed(reports))["verdict"]
    assert "Mostly under" in podprof("diff", *reports).stdout


def test_time_that_moved_between_callers_of_one_leaf_shows(tmp_path):
    summary = diff(copying(tmp_path / "a", 2, 6), copying(tmp_path / "b", 6, 2))
    assert "memcpy" not in changes(summary)
    assert {c["name"]: (c["beforeSeconds"], c["afterSeconds"]) for c in summary["callers"]} == {
        "collate (data.py)": (0.2, 0.6),
        "log (train.py)": (0.6, 0.2),
    }


def test_an_installed_program_is_the_users_own(tmp_path):
    root = [own("<module>", 8, "/opt/conda/bin/fit"), installed("fit/cli.py", "main")]
    reports = [
        steady(
            tmp_path / str(n), spends(n, *root, installed("fit/net.py", "head"), *FORWARD)
        ).folder
        for n in (40, 80)
    ]
    assert [c["name"] for c in diff(*reports)["callers"]] == ["head (net.py)"]


def test_a_name_that_a_library_has_too_counts_for_its_caller(tmp_path):
    twins = [own("load", 1, "/app/utils.py"), installed("tables/utils.py", "load")]
    reports = [
        steady(
            tmp_path / str(n), spends(10, *LOOP, twins[0]), spends(n, *FETCH, twins[1], MEMCPY)
        ).folder
        for n in (10, 50)
    ]
    assert [c["name"] for c in diff(*reports)["callers"]] == ["fetch (data.py)"]


def test_without_the_paths_of_functions_the_rest_is_still_compared(tmp_path):
    reports = copying(tmp_path / "a", 2, 5), copying(tmp_path / "b", 8, 5)
    path = reports[1] / "profile.pb.gz"
    packed = path.read_bytes()
    plain = gzip.decompress(packed)
    for damaged in [packed[:-20], b"", gzip.compress(plain[:-40]), b"\x32\xff\xff\xff\x7f"]:
        path.write_bytes(damaged)
        summary = diff(*reports)
        assert "callers" not in summary and changes(summary)["memcpy"] == (0.7, 1.3)
        assert "profile.pb.gz is damaged" in summary["evidence"][0]


def waiting(folder, percent):
    waits = [spends(percent, *FETCH, call("recvfrom"))] if percent else []
    return steady(folder, *steps(100 - percent), *waits).folder


def cause_changes(summary):
    keys = "change", "code", "function", "beforePercent", "afterPercent"
    return [tuple(map(row.get, keys)) for row in summary["causeChanges"]]


def test_a_job_that_waits_more_is_no_improvement(tmp_path):
    healthy, slow, slower = (waiting(tmp_path / str(n), n) for n in (0, 40, 70))
    summary = diff(healthy, slow, "--fail-above=10%", "-o", tmp_path / "page")
    assert cause_changes(summary) == [("came", "BlockingCall", "fetch", None, 40)]
    assert summary["verdict"].startswith(
        "CPU time per second fell by 40.0%, but a cause came or grew, so the job may well be "
        "slower. BlockingCall in fetch (data.py:7) is new, at 40%."
    )
    assert summary["gate"]["failed"] is False
    assert json.loads((tmp_path / "page/summary.json").read_text())["causeChanges"]
    table = [line.split() for line in podprof("diff", healthy, slow).stdout.splitlines()]
    assert ["BlockingCall", "came", "40.0%", "fetch"] in table

    assert cause_changes(diff(slow, slower)) == [("grew", "BlockingCall", "fetch", 40, 70)]
    assert cause_changes(diff(slower, slow)) == [("shrank", "BlockingCall", "fetch", 70, 40)]
    assert cause_changes(diff(slow, healthy)) == [("went", "BlockingCall", "fetch", 40, None)]
    assert cause_changes(diff(slow, slow)) == []


def test_a_report_with_no_list_of_causes_has_unknown_ones(tmp_path):
    old, slow = waiting(tmp_path / "old", 0), waiting(tmp_path / "slow", 40)
    fields = json.loads((old / "summary.json").read_text())
    del fields["causes"], fields["loop"]
    (old / "summary.json").write_text(json.dumps(fields))
    for reports in (old, slow), (slow, old):
        summary = diff(*reports)
        assert summary["causeChanges"] is None
        assert f"The causes of {old} are unknown" in summary["evidence"][0]
        assert "BlockingCall in fetch" in summary["evidence"][1]
    assert "whether the job waits more is unknown" in diff(old, slow)["verdict"]


def test_a_run_that_took_longer_on_less_cpu_is_no_improvement(before, tmp_path):
    summary = diff(before, report(tmp_path, 360, 540, seconds=20))
    assert "fell by 10.0%, but the run took longer: 20.0 s against 10.0 s." in summary["verdict"]


def gpu_report(folder, softmax_ms):
    export = Export()
    export.kernel("gemm", 0, 40 * MS)
    export.kernel('void softmax<float, "b">(int)', 40 * MS, (40 + softmax_ms) * MS)
    return segments.convert(export.write(folder / "in.sqlite", 100 * MS), folder).folder


def test_gpu_kernels_are_compared(tmp_path):
    reports = gpu_report(tmp_path / "a", 10), gpu_report(tmp_path / "b", 25)
    summary = diff(*reports, "--fail-above=10%", code=3)
    assert changes(summary) == {'void softmax<float, "b">(int)': (0.01, 0.025)}
    assert summary["verdict"].startswith("GPU kernel time per run rose by 30.0%")


def test_what_cannot_be_compared_is_refused(before, tmp_path):
    cut = report(tmp_path / "cut", 1, 1)
    (cut / "stacks.folded").write_text("main;parse 3\nmain;ren")
    for arguments, code, problem in [
        ([report(tmp_path / "wall", 1, 1, profiler="wall")], 1, "cannot be compared"),
        ([segments.report_of(tmp_path / "empty", [[]]).folder], 1, "has no samples"),
        ([cut], 1, "line 2 does not end in a count"),
        ([tmp_path / "typo"], 1, "typo is not a report"),
        ([before, "-o", before], 1, "is one of the inputs"),
        ([before, "--fail-above", "0.1"], 2, "such as 10%"),
        ([], 2, "two reports"),
    ]:
        result = podprof("diff", before, *arguments)
        assert result.returncode == code and problem in result.stderr
    assert diff(before, report(tmp_path / "few", 2, 3))["findings"][0]["code"] == "FewSamples"


def test_the_flame_graph_is_coloured_by_change(before, tmp_path):
    diff(before, report(tmp_path / "after", 900, 200, build=5), "-o", tmp_path / "cpu")
    diff(gpu_report(tmp_path / "a", 10), gpu_report(tmp_path / "b", 25), "-o", tmp_path / "gpu")
    diff(waiting(tmp_path / "c", 0), waiting(tmp_path / "d", 40), "-o", tmp_path / "waits")
    pixel = """(across => { const canvas = document.getElementById("flame-canvas");
        return [...canvas.getContext("2d").getImageData(across * canvas.width, 40, 1, 1).data] })"""
    with Browser() as browser:
        browser.open(tmp_path / "cpu/report.html")
        (red, _, blue, _), shrunk = (browser.evaluate(f"{pixel}({x})") for x in (0.5, 0.9))
        assert red > blue + 50 and shrunk[2] > shrunk[0] + 50
        browser.hover(browser.point("#flame-canvas", 0.5, 45))
        assert "parse (train.py)4.00 s → 9.00 s · +125.0%" in browser.text("#tooltip")
        browser.click("#python")
        browser.hover(browser.point("#flame-canvas", 0.5, 25))
        change = browser.text("#changes td")
        assert f"in itself 4.00 s → 9.00 s, {change} of the" in browser.text("#tooltip")
        assert browser.texts("#callers td")[3:5] == ["parse (train.py)", "[libz.so.1]"]

        browser.open(tmp_path / "waits/report.html")
        assert browser.texts("#causeChanges td") == ["BlockingCall", "came", "", "40.0%", "fetch"]

        browser.open(tmp_path / "gpu/report.html")
        assert browser.texts("#changes td")[:3] == ["+30.0%", "10.0 ms", "25.0 ms"]
        browser.hover(browser.point("#flame-canvas", 0.9, 25))
        assert "softmax10.0 ms → 25.0 ms · +150.0%" in browser.text("#tooltip")


def test_an_answer_that_cannot_be_written_is_a_failure(tmp_path):
    folders = [report(tmp_path / name, 50, 50) for name in ("before", "after")]
    with open("/dev/full", "w") as full:
        command = [BUILD / "bin/podprof", "diff", "--json", *folders]
        result = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert (result.returncode, result.stderr) == (1, "podprof: cannot write to standard output\n")
