"""Changes of keys, of controllers and of the store itself lose no report."""

import contextlib
import json

import pytest

from support import wait
from support.paths import BUILD
from support.release import NAMESPACE
from support.tenant import codes, seconds
from support.victims import Victim

pytestmark = pytest.mark.full

STORE_ERROR = "status.podprof.dev/store-error"
CLAIM = "podprof-reports"
VOLUME = {"storage": {"url": "", "endpoint": "", "existingSecret": ""}}


def names(release):
    return {pod["metadata"]["name"] for pod in release.pods()}


def store_errors(release):
    notes = [pod["metadata"]["annotations"] for pod in release.pods()]
    return [found[STORE_ERROR] for found in notes if STORE_ERROR in found]


@contextlib.contextmanager
def wrong_key(release):
    secret = release.bucket.secret("store")
    wrong = {**secret, "stringData": {**secret["stringData"], "AWS_SECRET_ACCESS_KEY": "mistyped"}}

    try:
        release.cluster.apply(wrong, namespace=NAMESPACE)
        # Any change to a pod makes the kubelet refresh its Secrets now, not within a minute.
        note = {"metadata": {"annotations": {"refresh": "now"}}}
        for name in names(release):
            release.cluster.patch("pod", name, note, NAMESPACE)
        wait.until(lambda: len(store_errors(release)) == 2, "both replicas to note it", timeout=150)
        yield
    finally:
        release.cluster.apply(secret, namespace=NAMESPACE)


def held_job(tenant):
    """Runs a Job to its end. Gives it, and its Capture, once only the spools have its data."""
    victim = Victim(tenant, "held", grace=10)
    victim.await_start()
    capture = tenant.capture(victim.name, ["Recording"])
    wait.until(lambda: holders(tenant, capture), "a copy in a spool")
    victim.strike(Victim.finish)
    victim.await_agents_end()
    return victim, capture


def holders(tenant, capture):
    status = tenant.get("capture", capture["metadata"]["name"])["status"]
    return set(status["recording"].get("heldBy", []))


def check_whole(tenant, victim, capture):
    capture = tenant.ended("capture", capture["metadata"]["name"], timeout=180)
    report = tenant.report(capture)
    assert report.count("work") > 0 and not report.summary["partial"], report.findings
    assert not {"SegmentsMissing", "SpoolUnavailable"} & set(codes(capture))
    started = seconds(capture["status"]["recording"]["startedAt"])
    assert seconds(report.summary["window"]["start"]) < started + 1
    assert victim.lost_seconds(report) < 1


def test_the_spool_outlasts_its_pods_and_a_corrected_key_needs_no_restart(podprof, tenant):
    def kubectl(*args):
        podprof.cluster.kubectl(*args, namespace=NAMESPACE)

    def evict_each():
        for name in names(podprof):
            eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}
            path = f"/api/v1/namespaces/{NAMESPACE}/pods/{name}/eviction"
            command = ["create", "--raw", path, "-f-"]
            options = {"input": json.dumps(eviction), "check": False}
            wait.until(
                lambda c=command, o=options: podprof.cluster.kubectl(*c, **o).returncode == 0,
                "the disruption budget to allow it",
                interval=0.5,
            )

    replacements = [
        lambda: kubectl("rollout", "restart", "deploy/podprof"),
        evict_each,
        podprof.begin_upgrade,
    ]
    podprof.upgrade({"logLevel": "debug"})
    with wrong_key(podprof):
        victim, capture = held_job(tenant)
        for replace in replacements:
            old = names(podprof)
            replace()
            # Well within the 100 s for which a controller that found no taker would go on.
            wait.until(lambda old=old: not old & names(podprof), "the old pods' end", timeout=80)
            podprof.await_ready()
            assert holders(tenant, capture) and holders(tenant, capture) <= names(podprof)
        last = names(podprof)

    check_whole(tenant, victim, capture)
    wait.until(lambda: not store_errors(podprof), "the notes to follow the key", timeout=150)
    statuses = [s for pod in podprof.pods() for s in pod["status"]["containerStatuses"]]
    assert names(podprof) == last and not any(s["restartCount"] for s in statuses)


@pytest.fixture
def on_volume(podprof):
    podprof.upgrade(VOLUME)
    yield podprof
    podprof.cluster.delete("persistentvolumeclaim", CLAIM, NAMESPACE)
    podprof.upgrade()


def test_a_move_to_a_bucket_keeps_earlier_reports_and_open_captures(on_volume, tenant, tmp_path):
    release = on_volume
    earlier, spanning = Victim(tenant, "earlier", {"duration": "2s"}), Victim(tenant, "spanning")
    earlier.await_start()
    spanning.await_start()
    url = tenant.capture(earlier.name)["status"]["report"]
    assert url.startswith("file://")
    capture = tenant.capture(spanning.name, ["Recording"])

    # With the policies, to see that the API server takes them.
    assert "A Job copies" in release.upgrade({"networkPolicy": {"enabled": True}})
    spanning.strike(Victim.finish)
    earlier.finish()

    check_whole(tenant, spanning, capture)
    listed = tenant.podprof("list").stdout
    assert "earlier" in listed and "spanning" in listed
    tenant.podprof("get", url, "-o", tmp_path / "got")
    release.cluster.run(
        "env",
        "-C",
        tmp_path,
        "BROWSER=true",
        BUILD / "bin/podprof",
        "open",
        url,
        "-n",
        tenant.namespace,
    )
    command = ["exec", "deploy/podprof", "--", "podprof-controller", "cat", f"{url}summary.json"]
    printed = release.cluster.kubectl(*command, namespace=NAMESPACE).stdout
    assert printed == (tmp_path / "got/summary.json").read_text()
    assert "A Job copies" not in release.begin_upgrade(), "a volume is moved once"
