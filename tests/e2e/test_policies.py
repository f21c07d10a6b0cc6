"""Whatever its namespace refuses, a Job runs, and the best agent that is admitted serves it."""

import contextlib

import pytest

from support import policies, specs, wait
from support.api_socket import ApiError
from support.tenant import codes, exit_code, finding, phase, seconds

CPU = {"profile": "cpu", "duration": "3s"}
WORK = "for i in $(seq 30); do /split 0.03; sleep 0.25; done"
SIZE = {"requests": {"cpu": "100m", "memory": "64Mi"}, "limits": {"cpu": "200m", "memory": "128Mi"}}
full = pytest.mark.full


def run_job(tenant, script=WORK, **more):
    """Returns its pod, once that has ended well, and the pod's Capture."""
    job = tenant.create(specs.job(tenant.pod("job", script, CPU, **more)))
    pod = tenant.ended("pod", tenant.pod_of("job"))
    started_at = pod["status"]["containerStatuses"][0]["state"]["terminated"]["startedAt"]
    assert exit_code(pod) == 0
    assert seconds(started_at) - seconds(job["metadata"]["creationTimestamp"]) <= 30
    return pod, tenant.capture(pod["metadata"]["name"])


def sidecar(pod):
    return next(iter(pod["spec"].get("initContainers", [])), None)


@pytest.mark.parametrize(
    "manifest",
    [
        pytest.param(policies.narrow_limit_range(), id="LimitRange"),
        pytest.param(policies.quota_for(SIZE), id="quota", marks=full),
    ],
)
def test_the_sidecar_is_fitted_to_the_namespace(tenant, manifest):
    tenant.create(manifest)
    if manifest["kind"] == "ResourceQuota":
        tenant.wait("resourcequota", "quota", lambda quota: quota["status"]["used"])

    pod, capture = run_job(tenant, "/split 0.5", container={"resources": SIZE})

    assert sidecar(pod) and tenant.report(capture).count("work") > 10
    assert not [event for event in tenant.get("event") if event["reason"] == "FailedCreate"]


@pytest.fixture
def no_helper(podprof):
    """With the node helper enabled, no sidecar with SYS_PTRACE alone is tried."""
    with podprof.upgraded({"node": {"enabled": False}}):
        yield


def test_under_autopilot_a_job_runs_and_its_agent_has_sys_ptrace_alone(tenant, cluster):
    with policies.like_autopilot(cluster, tenant.namespace):
        pod, capture = run_job(tenant)

    (agent,) = pod["spec"]["ephemeralContainers"]
    assert agent["securityContext"]["capabilities"]["add"] == ["SYS_PTRACE"]
    assert capture["status"]["privilege"]["level"] == "Ptrace"
    assert "FailedCreate" in finding(capture, "SidecarRefused")["message"]
    assert "GKE Warden" in finding(capture, "SidecarRefused")["message"]
    # This program is no Python, and the runtime's seccomp profile keeps perf from this level.
    assert codes(capture)[0] == "PrivilegeRefused" and "PerfBlockedBySeccomp" in codes(capture)


@full
def test_under_autopilot_a_short_job_keeps_a_lesser_sidecar(tenant, cluster, no_helper):
    unconfined = {"seccompProfile": {"type": "Unconfined"}}
    with policies.like_autopilot(cluster, tenant.namespace):
        pod, capture = run_job(tenant, "/split 0.5", securityContext=unconfined)

    assert sidecar(pod)["securityContext"]["capabilities"]["add"] == ["SYS_PTRACE"]
    assert "GKE Warden" in finding(capture, "SidecarRefused")["message"]
    assert tenant.report(capture).count("work") > 10


@full
def test_under_autopilot_a_running_python_program_gets_a_wall_profile(tenant, cluster, torch_pod):
    script = "def spin():\n    while True: pass\nspin()"
    unconfined = {"seccompProfile": {"type": "Unconfined"}}
    tenant.create(torch_pod("p", ["-c", script], securityContext=unconfined))
    tenant.running("p")

    with policies.like_autopilot(cluster, tenant.namespace):
        tenant.annotate("p", profile="wall", duration="2s")
        capture = tenant.capture("p")

    assert capture["status"]["privilege"]["level"] == "Ptrace"
    assert "GKE Warden" in finding(capture, "PrivilegeRefused")["message"]
    assert tenant.report(capture).count("spin") > 20
    tenant.delete("pod", "p", gracePeriodSeconds=1)


@full
@pytest.mark.parametrize(
    "platform, words, user",
    [
        (policies.like_scc, "security context constraint", policies.UID_RANGE[0]),
        (policies.like_kyverno, "blocked due to the following policies", 1000),
    ],
)
def test_where_no_capability_is_admitted_the_helpers_profile_serves(
    tenant, cluster, podprof, platform, words, user
):
    with podprof.node_helper(), platform(cluster, tenant.namespace):
        pod, capture = run_job(tenant, securityContext={"runAsUser": user})

    assert not sidecar(pod) and capture["status"]["privilege"]["level"] == "SeccompProfile"
    assert words in finding(capture, "SidecarRefused")["message"]
    assert words in finding(capture, "PrivilegeRefused")["message"]
    assert tenant.report(capture).count("work") > 5


@full
def test_a_refusal_that_has_passed_costs_no_privilege(tenant, cluster, no_helper):
    with policies.like_autopilot(cluster, tenant.namespace):
        pod = tenant.pod("job", WORK, {**CPU, "start": "manual", "inject": "sidecar"})
        tenant.create(specs.job(pod))
        name = tenant.pod_of("job")
    probe = cluster.api.path("pod", namespace=tenant.namespace, dryRun="All")

    def is_admitted():
        with contextlib.suppress(ApiError):
            return cluster.api.call("POST", probe, tenant.pod("probe", annotations=CPU))

    wait.until(is_admitted, "the policy to go")
    tenant.annotate(name, trigger="now")
    capture = tenant.capture(name, trigger="now")

    assert sidecar(tenant.get("pod", name))["securityContext"]["capabilities"]["add"] == [
        "SYS_PTRACE"
    ]
    assert capture["status"]["privilege"]["level"] == "Capabilities"
    assert tenant.report(capture).count("work") > 5


@full
def test_a_job_that_waits_for_its_quota_keeps_its_sidecar(tenant):
    tenant.create(policies.quota({"pods": "0"}))
    tenant.wait("resourcequota", "quota", lambda quota: quota["status"]["used"])
    tenant.create(specs.job(tenant.pod("job", "/split 0.5", CPU)))

    def refusals():
        return sum(e.get("count", 1) for e in tenant.get("event") if e["reason"] == "FailedCreate")

    wait.until(lambda: refusals() >= 3, "three refusals")
    tenant.delete("resourcequota", "quota")
    capture = tenant.capture(tenant.pod_of("job"))

    assert capture["status"]["agent"]["mode"] == "sidecar"
    assert capture["status"]["privilege"]["level"] == "Capabilities"
    assert "SidecarRefused" not in codes(capture)


def test_a_bare_pod_that_is_refused_is_told_how_to_do_without_the_sidecar(tenant, cluster):
    with policies.like_kyverno(cluster, tenant.namespace):
        refused = tenant.apply(tenant.pod("p", "true", CPU), check=False)
        tenant.apply(tenant.pod("p", "true", {**CPU, "inject": "ephemeral"}))

    assert refused.returncode != 0
    assert "podprof-agent" in refused.stderr and "inject: ephemeral" in refused.stderr


@full
def test_the_retry_of_a_pod_that_failed_beside_the_sidecar_is_pid_1(tenant):
    # The test that the script makes is hidden from the webhook, as in an image's entry point.
    script = f"test -e /proc/self/../$((2-1))/root/split || exit 100; {WORK}"
    tenant.create(specs.job(tenant.pod("job", script, CPU), backoffLimit=1))

    tenant.wait("job", "job", "Complete")

    first, retry = sorted(tenant.get("pod"), key=lambda pod: pod["metadata"]["creationTimestamp"])
    assert exit_code(first) == 100 and sidecar(first)
    assert not sidecar(retry) and "shareProcessNamespace" not in retry["spec"]
    capture = tenant.capture(retry["metadata"]["name"])
    assert first["metadata"]["name"] in finding(capture, "SidecarWithheld")["message"]
    assert phase(capture) == "Succeeded"


@full
@pytest.mark.parametrize("qos", ["Burstable", "Guaranteed"])
def test_a_pod_that_takes_all_that_is_left_of_its_node_runs(tenant, cluster, qos):
    (node,) = cluster.get("node")

    def millicores(text):
        return int(text[:-1]) if text.endswith("m") else int(text) * 1000

    def free():
        pods = cluster.api.call("GET", "/api/v1/pods?fieldSelector=status.phase=Running")["items"]
        lists = [pod["spec"]["containers"] + pod["spec"].get("initContainers", []) for pod in pods]
        asked = [c["resources"].get("requests", {}).get("cpu", "0") for cs in lists for c in cs]
        return millicores(node["status"]["allocatable"]["cpu"]) - sum(map(millicores, asked))

    size = {"cpu": f"{free()}m", "memory": "256Mi"}
    resources = {"requests": size, **({"limits": size} if qos == "Guaranteed" else {})}
    pod, capture = run_job(tenant, container={"resources": resources})

    assert pod["status"]["qosClass"] == qos and bool(sidecar(pod)) == (qos == "Burstable")
    assert phase(capture) == "Succeeded"
