"""A fleet's report: its workloads' causes, their use of resources, and regressions."""

import json
import re

import pytest

from support import conversions, segments, wait
from support.apiserver import missing_programs
from support.browser import Browser
from support.local_controller import OURS
from support.merging import Job, podprof
from support.report import Report
from support.segments import Samples

MIB = 1 << 20
MARKUP = "</script><img src=x onerror=alert(1)>\x1b[2J"


def samples(parse, total=1000):
    """`parse` is that function's share in percent. The total is that of one busy core."""
    part = total * parse // 100
    return [Samples(["main", "parse"], part), Samples(["main", "render"], total - part)]


def used(cores, mib, limits=None, **overall):
    overall |= {"cpuCores": cores, "memoryBytes": mib * MIB}
    series = {"cpuCores": [None, 2 * cores]}
    return {"overall": overall, "series": series, "limits": limits, "memoryScope": "container"}


class Runs:
    """Each is given only the report before it."""

    def __init__(self, folder):
        self.folder, self.reports = folder, []

    def add(self, parse=20, total=1000, image="web:1", digest=None, mib=100, workload="web"):
        job = Job(self.folder / f"{len(self.reports)}", "fleet")
        source = {"image": image, "imageID": f"registry/web@sha256:{digest or image}"}
        own = {"source": source, "resources": used(total / 1000, mib)}
        job.add(samples(parse, total), profiler="cpu", workload=workload, summary=own)
        if self.reports:
            (job.folder / "last").mkdir()
            for file in self.reports[-1].folder.glob("*.json"):
                (job.folder / "last" / file.name).write_bytes(file.read_bytes())
        self.reports.append(job.merge(previous="last" if self.reports else None))
        return self.reports[-1].summary

    def of(self, *shares):
        return [self.add(share) for share in shares][-1]


def regressed(summary):
    return [(r["name"], r["usual"], r["now"]) for r in summary["regressions"]]


def test_a_workload_has_its_pods_causes_and_their_use_against_requests_and_limits(tmp_path):
    job = Job(tmp_path, "fleet")
    asks = {"cpuRequestCores": 0.5, "cpuLimitCores": 1, "memoryRequestBytes": 400 * MIB}
    asks |= {"memoryLimitBytes": 0, "image": MARKUP}
    lock = {"code": "LockContention", "function": MARKUP, "message": MARKUP, "remedy": "Shard it."}
    for cores, mib, causes in (
        (0.2, 100, [lock | {"percent": 30}, lock | {"percent": 5}]),
        (0.95, 300, [lock | {"percent": 50}, {"code": "Crash", "message": "It died."}]),
    ):
        resources = used(cores, mib, {"memoryBytes": 1 << 36}, throttledPercent=20 * cores)
        own = {"source": asks, "resources": resources, "causes": causes}
        job.add(samples(20), profiler="cpu", workload="web", summary=own)
    older = {"resources": used(0.5, 64, {"memoryBytes": 128 * MIB})}
    job.add(samples(20), profiler="cpu", workload="older", summary=older)
    job.add(samples(20, 10), profiler="cpu", workload="unknown")

    report = job.merge()

    web, older, unknown = report.summary["workloads"]
    cpu = {"perPod": 0.575, "peak": 1.9, "request": 0.5, "requestPercent": 115}
    assert web["use"]["cpu"] == cpu | {"limit": 1, "limitPercent": 95, "throttledPercent": 19}
    memory = {"perPod": 200 * MIB, "peak": 300 * MIB, "request": 400 * MIB, "requestPercent": 50}
    assert web["use"]["memory"] == memory | {"scope": "container"}
    causes = [(c["code"], c["pods"], c.get("percent"), c["pod"]) for c in web["causes"]]
    assert causes == [("Crash", 1, None, "train-1"), ("LockContention", 2, 40, "train-0")]
    assert older["use"]["memory"]["limitPercent"] == 50 and "request" not in older["use"]["cpu"]
    assert (unknown["use"], unknown["causes"], unknown["images"]) == ({}, [], [])
    assert report.summary["verdict"].endswith("ml/web has the cause Crash.")
    with Browser() as browser:
        browser.open(report.folder / "report.html")
        row = ["ml/web", "0.57", "1.90", "0.50", "115%", "1.00", "95%", "19%"]
        assert browser.texts("#cpuUse tbody tr:first-child td") == row
        assert browser.texts("#cpuUse .rose") == ["95%", "19%"]
        assert browser.texts("#workloadCauses td")[6:9] == ["LockContention", "2 of 2", "40%"]
        assert not browser.texts("img") and not browser.errors()


@pytest.mark.parametrize(
    "shares, expected",
    [
        ((20, 20, 50, 50), [("parse", 20, 50)]),
        ((20, 21, 5, 21), []),
        *(
            pytest.param(*case, marks=pytest.mark.full)
            for case in [
                ((50, 20, 21, 50), [("parse", 21, 50)]),
                ((5, 20, 20, 21), []),
                ((20, 20, 50), []),
                ((10, 30, 20, 40, 15, 42), []),
                ((20, 50, 20, 50, 20, 50), []),
                ((45, 45, 45, 51), []),
                ((50, 50, *[20] * 7, 50), [("parse", 20, 50)]),
            ]
        ),
    ],
)
def test_one_noisy_run_neither_raises_a_regression_nor_hides_one(tmp_path, shares, expected):
    assert regressed(Runs(tmp_path).of(*shares)) == expected


def test_a_regression_names_the_new_image_is_news_once_and_then_becomes_usual(tmp_path):
    runs = Runs(tmp_path)
    runs.of(20, 21, 19)
    runs.add(workload="another")

    summary = runs.add(50, image="web:2")
    (first,) = summary["regressions"]
    assert (first["previousImage"], first["image"], first["continues"]) == ("web:1", "web:2", False)
    said = "In ml/web, parse grew from 20% to 50% of the time, against 3 earlier runs. Its image "
    assert f"{said}changed from web:1 to web:2." in summary["verdict"]
    with Browser() as browser:
        browser.open(runs.reports[-1].folder / "report.html")
        assert browser.texts("#regressions td")[:4] == ["ml/web", "20.0%", "50.0%", "3"]
        assert "web:1 → web:2" in browser.text("#regressions .prose")
        assert not browser.texts("#grown") and not browser.errors()

    (second,) = runs.add(50, image="web:2")["regressions"]
    assert (second["previousImage"], second["continues"]) == ("web:1", True)
    assert runs.add(50, image="web:2")["regressions"] == []


@pytest.mark.parametrize(
    "now, expected",
    [
        ({"total": 1500, "mib": 150, "digest": "b"}, ["CPU per pod", "Memory per pod"]),
        *(
            pytest.param(*case, marks=pytest.mark.full)
            for case in [
                ({"total": 1500, "mib": 150}, []),
                ({"total": 1500, "image": "web:same", "digest": "web:1"}, []),
                ({"mib": 250}, ["Memory per pod"]),
                ({"total": 400, "parse": 50, "image": "web:faster"}, []),
            ]
        ),
    ],
)
def test_use_regresses_with_a_new_image_or_by_more_than_load_explains(tmp_path, now, expected):
    runs = Runs(tmp_path)
    runs.of(20, 20, 20)
    regressions = runs.add(**now)["regressions"]
    assert [regression["name"] for regression in regressions] == expected
    assert all(r.get("image", "web:1@sha256:b") == "web:1@sha256:b" for r in regressions)


def as_released(summary):
    """Leaves the fields that a fleet's summary had before it had a history."""
    kept = ("name", "pods", "samples", "seconds", "busyPerPod", "functions", "unlistedBelowPercent")
    workloads = [{key: workload[key] for key in kept} for workload in summary["workloads"]]
    return {k: v for k, v in summary.items() if k != "regressions"} | {"workloads": workloads}


def test_reports_without_a_history_serve_as_one_and_each_run_counts_once(tmp_path):
    runs, previous = Runs(tmp_path / "runs"), []
    for share in (20, 21, 19):
        (folder := tmp_path / f"old{share}").mkdir()
        (folder / "summary.json").write_text(json.dumps(as_released(runs.add(share))))
        previous += ["--previous", folder]
    context = {"source": {"namespace": "ml", "workload": "web", "pod": "p", "image": "web:2"}}
    pod = segments.report_of(tmp_path / "pod", [samples(50, 100)] * 10, context=context)

    result = podprof("merge", pod.folder, *previous, "-o", tmp_path / "now")

    assert "from 20% to 50% of the time, against 3 earlier runs." in result.stdout
    assert "image" not in Report(tmp_path / "now").summary["regressions"][0]
    (tmp_path / "old20/history.json").write_text('{"workloads": ')
    podprof("merge", pod.folder, *previous, "--previous", tmp_path / "now", "-o", tmp_path / "next")
    report = Report(tmp_path / "next")
    assert report.summary["workloads"][0]["earlierRuns"] == 4
    assert "history.json" in report.finding("PreviousRunUnreadable")["message"]


def test_a_schedule_tells_of_a_regression_once_in_events_and_a_metric(tmp_path):
    if missing := missing_programs():
        pytest.skip(f"needs {' and '.join(missing)}")
    with conversions.site(tmp_path) as site, site.running() as controller:
        resources = {"requests": {"cpu": "250m"}, "limits": {"memory": "1Gi"}}
        site.add_pod("shop", "web", resources=resources)
        spec = {"schedule": "@every 1s", "concurrencyPolicy": "Forbid", "template": {}}
        site.create("CaptureSchedule", "shop", "s", spec | {"successfulHistoryLimit": 9})

        def run(number, share):
            def sets():
                items = site.api.request("GET", f"{OURS}/namespaces/shop/capturesets")["items"]
                return [s for s in items if s.get("status", {}).get("members")][number:]

            name = wait.until(sets, f"run {number}")[0]["metadata"]["name"]
            agent = conversions.Agent(site, "shop", "web").begin()
            agent.send([segments.encode(0, samples(share), seconds=10, end="duration")])
            agent.end()
            return site.ending("shop", name, "capturesets")

        *_, raised, continued = (run(*each) for each in enumerate((20, 21, 19, 50, 50)))

        (regression,) = raised["regressions"]
        assert (regression["namespace"], regression["workload"]) == ("shop", "web")
        assert "parse grew from 20% to 50%" in regression["message"]
        assert "regressions" not in continued
        assert site.summary(continued)["regressions"][0]["continues"]

        def told():
            events = site.api.request("GET", "/api/v1/namespaces/shop/events")["items"]
            kinds = [e["involvedObject"]["kind"] for e in events if e["reason"] == "Regression"]
            return sorted(kinds) if len(kinds) >= 3 else None

        assert wait.until(told, "the Events") == ["CaptureSchedule", "CaptureSet", "Pod"]
        counted = re.findall(r"^podprof_regressions_total(.*)", controller.get("/metrics"), re.M)
        assert counted == ['{namespace="shop",workload="web"} 1']
        source = site.summary(site.summary(raised)["members"][0])["source"]
        assert (source["cpuRequestCores"], source["cpuLimitCores"]) == (0.25, 0)
        assert source["memoryLimitBytes"] == 1 << 30
