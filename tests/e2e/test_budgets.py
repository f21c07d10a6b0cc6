"""Budgets and pruning, on a release with tight ones."""

import pytest

from support import specs, wait
from support.tenant import codes, phase, window

LONG = {"profile": "cpu", "duration": "1h"}


@pytest.fixture(scope="module", autouse=True)
def tight(podprof):
    with podprof.upgraded({"budgets": {"namespace": 2}}):
        yield


def test_over_budget_captures_wait_and_a_set_takes_all_or_nothing(tenant):
    tenant.start_servers(["holder"], LONG)
    tenant.capture("holder", ["Recording"])
    tenant.start_servers(["a", "b"], labels={"in": "pair"})
    template = {"duration": "1s"}
    pair = {"matchLabels": {"in": "pair"}}
    tenant.create(specs.resource("CaptureSet", "pair", selector=pair, template=template))
    tenant.wait("captureset", "pair", lambda s: codes(s) == ["BudgetExceeded"])

    # The place that the set leaves is free, and then the budget is full.
    tenant.start_servers(["second"], LONG)
    tenant.capture("second", ["Recording"])
    tenant.create(tenant.pod("job", specs.UNTIL_TOLD, {"profile": "cpu", "duration": "1s"}))
    waiting = wait.until(lambda: [c for c in tenant.captures("job") if codes(c)])[0]
    assert "budgets.namespace" in waiting["status"]["findings"][0]["message"]
    assert "budgets.namespace" in tenant.event("job", "BudgetExceeded")
    tenant.running("job")
    assert "holder" in tenant.podprof("dump", "pod/holder").stdout

    tenant.annotate("second", profile=None)
    job = tenant.capture("job")
    assert window(job)[0] >= window(tenant.capture("second"))[1] and tenant.report(job).samples
    assert job["status"]["partial"] and codes(job)[0] == "BudgetExceeded"
    assert tenant.report(job).summary["partial"] and "BudgetExceeded" in tenant.report(job).codes
    assert phase(tenant.get("captureset", "pair")) == "Pending"
    tenant.annotate("holder", profile=None)
    assert tenant.ended("captureset", "pair")["status"]["succeeded"] == 2

    tenant.create(specs.resource("CaptureSet", "all", selector={}, template=template))
    assert codes(tenant.ended("captureset", "all")) == ["BudgetTooSmall"]
    wait.until(lambda: all(phase(c) in ("Succeeded", "Failed") for c in tenant.get("capture")))


@pytest.mark.full
def test_captures_that_wait_for_their_agent_leave_the_budget_to_others(tenant):
    tenant.start_servers(["busy", "other"])
    for number in range(6):
        tenant.create(specs.resource("Capture", f"c{number}", podName="busy", duration="1h"))

    def queued():
        return [c for c in tenant.captures("busy") if codes(c) == ["CaptureQueued"]]

    waiting = wait.until(lambda: len(found := queued()) == 5 and found, "five to be queued")
    tenant.create(specs.resource("Capture", "free", podName="other", duration="1s"))
    free = tenant.ended("capture", "free")
    assert phase(free) == "Succeeded" and "BudgetExceeded" not in codes(free)

    tenant.delete("capture", tenant.capture("busy", ["Recording"])["metadata"]["name"])
    wait.until(lambda: "CaptureQueued" in codes(tenant.capture("busy", ["Recording"])))
    for capture in waiting:
        tenant.delete("capture", capture["metadata"]["name"])


@pytest.mark.full
def test_jobs_that_outnumber_the_budget_each_say_what_the_wait_cost(tenant):
    work = "for i in $(seq 30); do /split 0.03; sleep 0.25; done"
    for number in range(6):
        tenant.create(specs.job(tenant.pod(f"j{number}", work, {"profile": "cpu"})))

    captures = [tenant.capture(tenant.pod_of(f"j{number}")) for number in range(6)]

    whole = [c for c in captures if phase(c) == "Succeeded" and not c["status"]["partial"]]
    assert 2 <= len(whole) < 6
    assert all(c["status"]["headline"]["durationSeconds"] > 7 for c in whole)
    for capture in (c for c in captures if c not in whole):
        assert codes(capture)[0] == "BudgetExceeded", capture["status"]
        assert not any("delay" in item["remedy"] for item in capture["status"]["findings"])


def test_only_what_we_made_is_pruned_and_reports_only_under_a_retention(tenant, podprof, bucket):
    tenant.start_servers(["web"], {"profile": "cpu", "duration": "1s"})
    ours = tenant.capture("web")
    # As when a user applies what `kubectl get -o yaml` printed.
    copy = specs.resource("Capture", "theirs", podName="web", duration="1s")
    copy["metadata"]["labels"] = {"app.kubernetes.io/managed-by": "podprof"}
    tenant.apply(copy)
    tenant.ended("capture", "theirs")
    old = f"{tenant.namespace}/web/20200101T000000Z-web-0123abcd/manifest.json"
    kept = [f"elsewhere/{old}", f"team-b/{old}", f"team/{tenant.namespace}/notes.txt"]
    for key in [f"team/{old}", *kept]:
        bucket.write(key, b"{}")

    podprof.upgrade({"retention": {"captures": "1s"}})
    wait.until(lambda: not tenant.get("capture", ours["metadata"]["name"]), "pruning")
    assert bucket.list(f"team/{old}")

    podprof.upgrade({"retention": {"captures": "1s", "reports": "30d"}})
    wait.until(lambda: not bucket.list(f"team/{old}"), "the old report to go")
    assert set(kept) <= set(bucket.list()) and tenant.report(ours).samples
    assert [capture["metadata"]["name"] for capture in tenant.get("capture")] == ["theirs"]
