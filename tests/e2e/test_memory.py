"""An ephemeral agent lives inside the workload's memory limit, and never costs it its life."""

import pytest

from support import memory_pod, node, specs, wait
from support.memory_pod import LIMIT_MIB
from support.tenant import codes, container_status, phase, seconds

MIB = 1 << 20
LIMITS = {"memory": f"{LIMIT_MIB}Mi", "cpu": "200m"}
CLASSES = {
    "guaranteed": {"limits": LIMITS},
    "burstable": {"limits": LIMITS, "requests": {"memory": "8Mi", "cpu": "10m"}},
}


@pytest.fixture(scope="module")
def hog_image(cluster):
    return cluster.load_image(memory_pod.image())


@pytest.fixture
def start(tenant, hog_image):
    def started(name, first, final=None, qos="burstable", container=None, **spec):
        args = [str(first), str(final or first), "50"]
        container = {"args": args, "resources": CLASSES[qos], **(container or {})}
        tenant.create(tenant.pod(name, image=hog_image, container=container, **spec))
        pod = tenant.running(name)
        wait.until(lambda: f"holds {first} " in tenant.logs(name), "the workload to fill up")
        return pod

    return started


def grow(tenant, name, final):
    (pid,) = node.processes(tenant.cluster, tenant.get("pod", name), "hog")
    tenant.cluster.run("kill", "-USR1", pid)
    wait.until(lambda: f"holds {final} " in tenant.logs(name), "the workload to grow", 30)


def assert_unharmed(tenant, name):
    pod = tenant.get("pod", name)
    assert node.processes(tenant.cluster, pod, "hog"), container_status(pod)
    assert "running" in container_status(pod)["state"]
    return pod


def assert_refused(tenant, name, left):
    capture = tenant.capture(name)
    assert phase(capture) == "Failed" and codes(capture)[0] == "NoMemoryRoom", capture["status"]
    assert (left - 2) * MIB < capture["status"]["memory"]["roomBytes"] <= left * MIB
    assert "ephemeralContainers" not in assert_unharmed(tenant, name)["spec"]


def assert_gives_way(tenant, name):
    tenant.capture(name, ["Recording"])
    stored = f"team/{tenant.namespace}/{name}/"
    wait.until(lambda: len(tenant.release.bucket.list(stored)) > 1, "two segments")
    (agent,) = node.processes(tenant.cluster, tenant.get("pod", name), "podprof-record")
    assert tenant.cluster.run("cat", f"/proc/{agent}/oom_score_adj").stdout == "1000\n"

    grow(tenant, name, LIMIT_MIB - 2)

    capture = tenant.capture(name)
    assert capture["status"]["partial"] and "AgentGaveWay" in codes(capture), capture["status"]
    assert tenant.report(capture).count("compute") > 0
    assert_agent_left(tenant, name)


def assert_agent_left(tenant, name):
    def state(pod):
        return container_status(pod, "podprof-agent-1")["state"]

    pod = tenant.wait("pod", name, lambda pod: "terminated" in state(pod))
    assert state(pod)["terminated"]["exitCode"] == 75
    assert_unharmed(tenant, name)


def test_a_full_pod_gets_no_agent_and_one_that_fills_up_loses_it(tenant, start):
    start("full", LIMIT_MIB - 3)
    start("growing", 20, LIMIT_MIB - 2)
    for name in ("full", "growing"):
        tenant.annotate(name, profile="cpu", duration="1h")
    assert_gives_way(tenant, "growing")
    assert_refused(tenant, "full", 3)


@pytest.mark.full
@pytest.mark.parametrize("qos", CLASSES)
def test_each_class_of_pod_survives(tenant, start, qos):
    privileged = {"securityContext": {"privileged": True}}
    for left in (12, 3):
        start(f"left-{left}", LIMIT_MIB - left, qos=qos)
        tenant.annotate(f"left-{left}", profile="cpu", duration="2s")
    start("roomy", 20, LIMIT_MIB - 2, qos)
    tenant.annotate("roomy", profile="cpu", duration="2s")
    start("growing", 20, LIMIT_MIB - 2, qos)
    start("privileged", 20, LIMIT_MIB - 2, qos, privileged, shareProcessNamespace=True)
    for name in ("growing", "privileged"):
        tenant.annotate(name, profile="cpu", duration="1h")

    for left in (12, 3):
        assert_refused(tenant, f"left-{left}", left)
    for name in ("growing", "privileged"):
        assert_gives_way(tenant, name)
    whole = tenant.capture("roomy")
    assert not whole["status"]["partial"] and tenant.report(whole).count("compute") > 0
    assert not {"MemoryRoomUnknown", "SamplerMemoryLow", "AgentGaveWay"} & set(codes(whole))
    grow(tenant, "roomy", LIMIT_MIB - 2)
    assert_agent_left(tenant, "roomy")


@pytest.mark.full
def test_a_restricted_job_does_not_wait_for_a_figure_and_a_scout_does(tenant, start, hog_image):
    tenant.label_namespace({"pod-security.kubernetes.io/enforce": "restricted"})
    container = {"securityContext": specs.RESTRICTED, "resources": CLASSES["burstable"]}
    pod = tenant.pod(
        "job",
        annotations={"profile": "wall", "duration": "1s"},
        image=hog_image,
        container={**container, "args": ["20", "20", "0"]},
        securityContext={"runAsUser": 1000, "runAsGroup": 1000},
    )
    tenant.create(specs.job(pod))
    status = tenant.capture(tenant.pod_of("job"))["status"]
    assert status["memory"]["shareBytes"] == LIMIT_MIB * MIB
    assert seconds(status["orderedAt"]) - seconds(status["readyAt"]) < 2

    start("full", LIMIT_MIB - 3, container=container)
    tenant.annotate("full", profile="wall")
    assert_refused(tenant, "full", 3)


@pytest.mark.full
def test_kubelets_get_a_weak_token_and_their_silence_is_a_finding(tenant, start, cluster):
    def may(account, resource, *more):
        who = f"--as=system:serviceaccount:podprof:{account}"
        return cluster.kubectl("auth", "can-i", "get", resource, who, *more, check=False).stdout

    assert may("podprof-stats", "nodes", "--subresource=stats") == "yes\n"
    assert may("podprof-stats", "pods", "-A") == "no\n"
    for account in ("podprof", "podprof-stats"):
        assert may(account, "nodes", "--subresource=proxy") == "no\n"

    start("unseen", 20)
    with node.firewall_rule(cluster, "INPUT -p tcp --dport 10250 ! -i lo -j DROP"):
        tenant.annotate("unseen", profile="cpu", duration="1s")
        capture = tenant.capture("unseen")
    assert phase(capture) == "Succeeded" and "MemoryRoomUnknown" in codes(capture)


@pytest.mark.full
def test_a_schedule_skips_a_full_pod(tenant, start):
    start("roomy", 20)
    start("full", LIMIT_MIB - 12)
    # Once this is refused, the kubelet has measured the pod.
    tenant.create(specs.resource("Capture", "first", podName="full"))
    assert_refused(tenant, "full", 12)

    spec = {
        "schedule": "@every 1h",
        "suspend": True,
        "template": {"maxPods": "100%", "template": {}},
    }
    tenant.create(specs.resource("CaptureSchedule", "fleet", **spec))
    preview = tenant.wait("captureschedule", "fleet", lambda s: s["status"]["wouldPick"])
    assert preview["status"]["wouldPick"] == [f"{tenant.namespace}/roomy"]
