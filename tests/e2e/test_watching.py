"""A watch's recording on the cluster: reading it back, living beside captures, and its `keep`."""

import datetime
import time

import pytest

from support import specs, wait
from support.report import Report
from support.tenant import phase, seconds

# Each of these processes outlasts a few periods of a watch.
WORK = "/split 0.4; sleep 0.6"


def watches(tenant, count, seconds_recorded=0):
    def recording():
        found = [
            w for w in tenant.get("capture", None, "podprof.dev/watch") if phase(w) == "Recording"
        ]
        starts = [seconds(watch["status"]["recording"]["startedAt"]) for watch in found]
        return len(found) == count and time.time() >= max(starts) + seconds_recorded and found

    return wait.until(recording, f"{count} watches to record", 120, interval=0.5)


def stretch(tenant, folder, *arguments):
    tenant.podprof("profile", *arguments, "-o", folder)
    return Report(folder)


def test_a_running_job_is_watched_and_read_by_the_clock_also_when_it_has_gone(tenant, tmp_path):
    pod = tenant.pod("train", f"while :; do {WORK}; done", terminationGracePeriodSeconds=1)
    tenant.create(specs.indexed_job(pod, 2))
    first = tenant.running(tenant.pod_of("train"))["metadata"]["name"]
    tenant.kubectl("annotate", "job/train", "podprof.dev/watch=true")
    watches(tenant, 2)
    began = datetime.datetime.now()

    tenant.annotate(first, profile="cpu", duration="3s", trigger="beside")
    assert tenant.report(tenant.capture(first, trigger="beside")).count("heavy") > 0
    watches(tenant, 2, seconds_recorded=8)
    live = stretch(tenant, tmp_path / "live", "job/train", "--since", "6s")
    assert live.count("heavy") > 0 and not live.summary["partial"], live.findings
    assert len(live.summary["members"]) == 2

    times = [f"{moment:%H:%M:%S}" for moment in (began, datetime.datetime.now())]
    tenant.delete("job", "train")
    wait.until(lambda: not tenant.get("pod"), "the pods to go")
    gone = stretch(tenant, tmp_path / "gone", "job/train", "--from", times[0], "--to", times[1])
    assert gone.count("heavy") >= live.count("heavy") and not gone.summary["partial"]
    assert not tenant.get("captureset", None, "podprof.dev/incident")
    refused = tenant.podprof("profile", "job/other", "--since", "5m", check=False)
    assert refused.returncode != 0 and "StretchNotRecorded" in refused.stdout + refused.stderr


def test_a_long_capture_is_read_while_it_records(tenant, tmp_path):
    tenant.start_servers(["web"], {"profile": "cpu", "duration": "1h"})
    began = seconds(tenant.capture("web", ["Recording"])["status"]["recording"]["startedAt"])
    wait.until(lambda: time.time() > began + 5, "some seconds of it")

    assert stretch(tenant, tmp_path / "part", "pod/web", "--since", "4s").count("heavy") > 0
    assert phase(tenant.captures("web")[0]) == "Recording"


@pytest.mark.full
def test_a_watch_follows_a_restart_and_an_outage_costs_it_nothing(tenant, faults, tmp_path):
    script = f"until rm /tmp/restart; do {WORK}; done"
    tenant.create(tenant.pod("web", script, {"watch": "true"}, restartPolicy="Always"))
    (first,) = watches(tenant, 1, seconds_recorded=3)
    tenant.kubectl("exec", "web", "-c", "main", "--", "touch", "/tmp/restart")
    tenant.ended("capture", first["metadata"]["name"])
    (second,) = watches(tenant, 1, seconds_recorded=3)
    began = seconds(second["status"]["recording"]["startedAt"])

    try:
        with faults.store_down(), faults.controllers_killed():
            wait.until(lambda: time.time() > began + 15, "some seconds of the outage")
    finally:
        faults.restore()

    report = stretch(tenant, tmp_path / "all", "pod/web", f"--since={int(time.time() - began)}s")
    assert report.count("heavy") > 0 and not report.summary["partial"], report.findings
    assert not tenant.get("capture", None, "podprof.dev/incident")


@pytest.mark.full
def test_what_is_older_than_keep_is_deleted(tenant):
    def stored():
        return tenant.release.bucket.list(f"team/{tenant.namespace}/")

    tenant.start_servers(["web"], {"watch": "record", "keep": "1m"})
    watches(tenant, 1, seconds_recorded=3)
    tenant.delete("pod", "web")
    wait.until(lambda: any(name.endswith(".recording") for name in stored()), "a pack", interval=1)
    ended = time.time()

    wait.until(lambda: not stored(), "the recording to go", 150, interval=2)
    assert time.time() - ended > 45
