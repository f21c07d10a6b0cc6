"""`podprof convert` with --from, --to and --since, on a made-up recording."""

import os

import pytest

from support import segments
from support.browser import Browser
from support.report import Report
from support.scenes import LOOP, call, own, second, spends, steps

# The recording begins at 16:13:20 in this zone, and is slow from 16:15:00 to its end at 16:16:00.
ZONE = "Europe/Berlin"
SLOW = second(*steps(50), spends(50, *LOOP, own("fetch", 9), call("recvfrom")))


@pytest.fixture(scope="module")
def raw(tmp_path_factory):
    return segments.write_capture(
        tmp_path_factory.mktemp("raw"), [second(*steps(100))] * 100 + [SLOW] * 60
    )


def convert(raw, output, *flags):
    environment = {**os.environ, "TZ": ZONE}
    return segments.run("drivers/convert", raw, *flags, "-o", output, env=environment)


def stretch(raw, output, *flags):
    done = convert(raw, output, *flags)
    assert done.returncode == 0, done.stderr
    return Report(output)


def test_a_stretch_says_what_differs_from_the_time_before_and_converts_again(raw, tmp_path):
    report = stretch(raw, tmp_path / "slow", "--from", "16:15", "--to", "16:16")

    summary = report.summary
    assert report.samples == 60 * 50 and not summary["partial"] and report.codes == []
    assert summary["causes"][0]["function"] == "fetch"
    assert "Against the 1m before" in summary["verdict"]
    assert segments.convert(tmp_path / "slow", tmp_path / "again").summary == summary
    calm = stretch(raw, tmp_path / "calm", "--from", "16:14:20", "--to", "16:15").summary
    assert calm["causes"] == [] and "Nothing differs" in calm["verdict"]


def test_what_is_new_comes_before_a_larger_cause_that_was_always_there(tmp_path):
    def pause(percent):
        return spends(percent, *LOOP, own("pace_requests", 3), call("clock_nanosleep"))

    before = second(*steps(30), pause(70))
    after = second(*steps(21), pause(49), spends(30, *LOOP, own("fetch", 9), call("recvfrom")))
    raw = segments.write_capture(tmp_path / "raw", [before] * 100 + [after] * 60)
    summary = stretch(raw, tmp_path / "report", "--since", "1m").summary
    assert [cause["function"] for cause in summary["causes"]] == ["fetch", "pace_requests"]
    assert summary["verdict"].startswith(summary["causes"][0]["message"])


def test_the_page_shows_steps_over_time(raw, tmp_path):
    pace = stretch(raw, tmp_path, "--since", "1m").summary["pace"]
    assert [part["stepsPerSecond"] for part in pace] == pytest.approx([1] * len(pace), 0.05)
    with Browser() as browser:
        browser.open(tmp_path / "report.html")
        assert "Against the 1m before" in browser.text("#verdict") and not browser.errors()


@pytest.mark.parametrize(
    "flags",
    [
        ["--since", "1m"],
        ["--since= 60 s "],
        ["--from", "+100s"],
        ["--from", "4:15 pm"],
        ["--from", "2026-09-21 16:15"],
        ["--from", "2026-09-21T14:15:00Z", "--to", "2026-09-21T16:16:00+02:00"],
    ],
    ids=" ".join,
)
def test_times_are_read_as_people_type_them(raw, tmp_path, flags):
    times = stretch(raw, tmp_path, *flags).summary["stretch"]
    assert (times["from"], times["to"]) == ("2026-09-21T14:15:00.000Z", "2026-09-21T14:16:00.000Z")


@pytest.mark.parametrize(
    ("flags", "refusal"),
    [
        (["--from", "25:99"], '--from: "25:99" is not a time'),
        (["--since", "a while"], '--since: "a while" is not a length of time'),
        (["--from", "16:15", "--to", "16:14"], "--to: "),
        (["--from", "16:15", "--since", "1m"], "give one"),
        (["--from", "2026-09-20 03:00", "--to", "2026-09-20 04:00"], "the recording begins at"),
    ],
)
def test_a_bad_range_is_refused_by_name(raw, tmp_path, flags, refusal):
    done = convert(raw, tmp_path / "report", *flags)
    assert done.returncode != 0 and refusal in done.stderr
    assert not (tmp_path / "report").exists()


def test_a_stretch_never_replaces_its_recording(tmp_path):
    segments.write_capture(tmp_path / "raw", [SLOW] * 9)
    done = convert(tmp_path, tmp_path, "--since", "3s")
    assert done.returncode == 1 and len(list((tmp_path / "raw").iterdir())) == 9


def test_a_gap_is_a_finding(tmp_path):
    raw = segments.write_capture(tmp_path / "raw", [SLOW] * 30)
    for number in range(10, 20):
        segments.segment_path(raw, number).unlink()
    report = stretch(raw, tmp_path / "report", "--since", "30s")
    assert "lacks 10s" in report.finding("StretchIncomplete")["message"]
    assert report.summary["partial"]
