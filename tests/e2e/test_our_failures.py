"""Whatever fails on our side, the workload starts, stays Ready and finishes."""

import base64

import pytest

from support import node, release, specs, wait
from support.specs import UNTIL_TOLD
from support.tenant import codes, container_status, exit_code, finding, phase

CPU = {"profile": "cpu"}
UNTIL_EXIT = {**CPU, "duration": "until-exit"}


def finish(tenant, name):
    """Lets the pod end, after checking that it has been Ready ever since it started."""
    pod = tenant.get("pod", name)
    ready = next(c for c in pod["status"]["conditions"] if c["type"] == "Ready")
    tenant.kubectl("exec", name, "-c", "main", "--", "touch", "/tmp/done")
    assert exit_code(tenant.ended("pod", name)) == 0
    assert ready["status"] == "True"
    assert container_status(pod, "podprof-agent").get("restartCount", 0) == 0
    return ready["lastTransitionTime"]


def ready_since(tenant, name):
    conditions = tenant.wait("pod", name, "Ready")["status"]["conditions"]
    return next(c["lastTransitionTime"] for c in conditions if c["type"] == "Ready")


def test_with_the_controller_down_pods_run_and_what_was_recorded_arrives_later(tenant, podprof):
    for name in ("lasts", "ends"):
        tenant.create(tenant.pod(name, UNTIL_TOLD, UNTIL_EXIT))
    since = {name: ready_since(tenant, name) for name in ("lasts", "ends")}
    for name in since:
        tenant.capture(name, ["Recording"])

    with podprof.stopped():
        tenant.create(tenant.pod("new", UNTIL_TOLD, CPU))
        assert finish(tenant, "ends") == since["ends"]
        assert ready_since(tenant, "new") == finish(tenant, "new")
    assert finish(tenant, "lasts") == since["lasts"]

    whole = tenant.capture("lasts")
    assert not whole["status"]["partial"] and tenant.report(whole).count("heavy") > 50
    cut = tenant.capture("ends")
    assert "AgentLost" in codes(cut) and cut["status"]["partial"]
    assert set(codes(tenant.capture("new"))) == {"ExitedBeforeCapture", "SidecarMissing"}


def test_a_killed_worker_costs_nothing_and_a_killed_recorder_only_the_rest(tenant, cluster):
    for name in ("worker", "recorder"):
        tenant.create(tenant.pod(name, UNTIL_TOLD, UNTIL_EXIT))
    for name, process in (("worker", "podprof-worker"), ("recorder", "podprof-record")):
        since = ready_since(tenant, name)
        tenant.capture(name, ["Recording"])
        prefix = f"team/{tenant.namespace}/{name}/"
        wait.until(lambda p=prefix: len(tenant.release.bucket.list(p)) > 1, "segments")
        node.kill(cluster, tenant.get("pod", name), process)
        assert finish(tenant, name) == since

    whole = tenant.capture("worker")
    assert not whole["status"]["partial"] and tenant.report(whole).count("heavy") > 0
    cut = tenant.capture("recorder")
    assert cut["status"]["partial"]
    assert "SIGKILL" in tenant.report(cut).finding("RecorderCrashed")["message"]


def test_a_workload_that_signals_every_process_does_not_end_the_agent(tenant):
    script = "trap '' TERM; /split 0.3; kill -TERM -1; /split 0.5"
    tenant.create(tenant.pod("rude", script, UNTIL_EXIT, securityContext={"runAsUser": 0}))

    assert tenant.report(tenant.capture("rude")).count("work") > 70
    assert container_status(tenant.ended("pod", "rude"), "podprof-agent")["restartCount"] == 0


def create_with_missing_image(tenant, name):
    """As when a namespace lacks the pull secret: the same sidecar, with an image not to be had."""
    path = tenant.cluster.api.path("pod", namespace=tenant.namespace, dryRun="All")
    pod = tenant.cluster.api.call("POST", path, tenant.pod(name, UNTIL_TOLD, CPU))
    pod["metadata"] = {"name": name, "annotations": pod["metadata"]["annotations"]}
    pod["spec"]["initContainers"][0]["image"] = "localhost/podprof:missing"
    tenant.create(pod)
    return path


@pytest.mark.full
def test_a_stand_in_that_cannot_be_pulled_either_is_said(tenant, podprof):
    with podprof.upgraded({"agent": {"standInImage": "localhost/pause:missing"}}):
        create_with_missing_image(tenant, "stuck")
        capture = tenant.capture("stuck")

    # The node has other images named pause, and none of them is taken.
    (sidecar,) = tenant.get("pod", "stuck")["spec"]["initContainers"]
    assert sidecar["image"] == "localhost/pause:missing"
    assert "pause:missing" in finding(capture, "WorkloadBlocked")["message"]
    assert "standInImage" in tenant.event("stuck", "WorkloadBlocked")


@pytest.mark.full
@pytest.mark.parametrize("keeps_identity", [True, False])
def test_after_a_reinstall_every_running_pod_can_be_captured(
    tenant, cluster, podprof, train_image, keeps_identity
):
    brief = {**CPU, "duration": "1s"}
    tenant.start_servers(["plain"], brief)
    tenant.start_servers(["host"], brief, hostNetwork=True)
    tenant.start_servers(["sidecar"], {**brief, "inject": "sidecar"}, hostNetwork=True)
    traced = {"profile": "nsys", "duration": "1s", "trace": "nvtx"}
    main = {"command": ["/nvtx_train", "0"]}
    tenant.create(tenant.pod("nsys", None, traced, image=train_image, container=main))
    names = ("plain", "host", "sidecar", "nsys")
    assert [phase(tenant.capture(name)) for name in names] == ["Succeeded"] * len(names)

    cluster.helm("uninstall", "podprof", "--wait", namespace=release.NAMESPACE)
    wait.until(lambda: not podprof.pods(), "the controllers to go")
    if not keeps_identity:
        cluster.delete("secret", "podprof-identity", release.NAMESPACE)
    podprof.upgrade()

    for name in names:
        tenant.annotate(name, trigger="again")
    for name in names:
        capture = tenant.capture(name, trigger="again")
        assert phase(capture) == "Succeeded" and not capture["status"]["partial"], capture["status"]
    tenant.delete("pod", "nsys", gracePeriodSeconds=1)


def test_a_missing_image_frees_the_pod_and_pauses_injection_in_its_namespace(tenant, cluster):
    path = create_with_missing_image(tenant, "stuck")

    assert ready_since(tenant, "stuck") == finish(tenant, "stuck")
    assert codes(tenant.capture("stuck"))[0] == "AgentImageUnavailable"
    assert "podprof:missing" in tenant.event("stuck", "AgentRemoved")
    assert tenant.release.webhook_answers()

    result = tenant.apply(tenant.pod("next", UNTIL_TOLD, {**CPU, "duration": "1s"}))
    assert "could not be pulled" in result.stderr
    assert "initContainers" not in tenant.get("pod", "next")["spec"]

    # An ephemeral agent harms nothing if it cannot start, and shows it when the image is back.
    assert phase(tenant.capture("next")) == "Succeeded"
    probe = tenant.pod("later", annotations=CPU)
    wait.until(lambda: "initContainers" in cluster.api.call("POST", path, probe)["spec"])
    finish(tenant, "next")


def test_certificates_are_renewed_and_reports_go_to_a_volume_without_a_bucket(tenant, podprof):
    def certificate():
        secret = tenant.cluster.get("secret", "podprof-identity", release.NAMESPACE)
        return base64.b64decode(secret["data"]["tls.crt"])

    changes = {"storage": {"url": ""}, "webhook": {"certificateLifetime": "6s"}}
    with podprof.upgraded(changes) as notes:
        tenant.create(tenant.pod("p", UNTIL_TOLD, {**CPU, "start": "manual", "inject": "sidecar"}))
        for _ in range(2):
            last = certificate()
            wait.until(lambda last=last: certificate() != last, "a new certificate")
        tenant.running("p")
        assert podprof.webhook_answers()
        tenant.create(specs.resource("Capture", "late", podName="p", duration="1s"))
        url = tenant.ended("capture", "late")["status"]["report"]

        assert url.startswith("file:///") and "podprof-controller cat" in notes
        command = ["exec", "deploy/podprof", "--", "podprof-controller", "cat"]
        folded = tenant.cluster.kubectl(*command, f"{url}stacks.folded", namespace="podprof")
        assert ";main;work;heavy" in folded.stdout
        finish(tenant, "p")
    assert tenant.cluster.get("pvc", "podprof-reports", release.NAMESPACE)
