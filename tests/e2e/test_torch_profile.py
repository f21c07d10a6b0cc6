"""PyTorch's own profiler in pods, with nothing added to their image."""

import gzip
import json
import re

import pytest

from support import node, pytorch, specs, wait
from support.tenant import codes, exit_code

SCRIPT = "/app/train_steps.py"
RESTRICTED = {"pod-security.kubernetes.io/enforce": "restricted"}


def steps_in(report):
    events = json.loads(gzip.decompress(report.files["trace.json.gz"]))["traceEvents"]
    names = [event.get("name", "") for event in events]
    return sorted(int(name.split()[1]) for name in names if name.startswith("number "))


def claim_on_pytorch(tenant):
    common = {"accessModes": ["ReadOnlyMany"], "storageClassName": ""}
    name, size = tenant.namespace, {"storage": "1Gi"}
    volume = {**common, "capacity": size, "hostPath": {"path": str(pytorch.prefix())}}
    claim = {**common, "volumeName": name, "resources": {"requests": size}}
    for kind, spec in ("PersistentVolume", volume), ("PersistentVolumeClaim", claim):
        tenant.apply({"apiVersion": "v1", "kind": kind, "metadata": {"name": name}, "spec": spec})
    return {"name": "torch", "persistentVolumeClaim": {"claimName": name}}


def test_a_job_is_traced_over_its_steps_with_the_sampler_beside_it(tenant, torch_pod):
    annotations = {"profile": "torch", "steps": "10-60"}
    env = {"STEPS": "80", "PAUSE": "0.04"}
    tenant.create(specs.job(torch_pod("train", [SCRIPT, "fails"], annotations, env)))
    tenant.create(tenant.pod("plain", "exec /split 600", terminationGracePeriodSeconds=1))
    name = tenant.pod_of("train")

    capture = tenant.capture(name, timeout=240)

    report = tenant.report(capture)
    assert steps_in(report) == list(range(10, 61))
    assert report.summary["causes"][0]["function"] == "fetch_labels"
    assert "fetch_labels" in capture["status"]["verdict"] and not capture["status"].get("partial")
    assert exit_code(tenant.ended("pod", name)) == 3
    assert re.fullmatch(r"ready\nloss [\d.]+\n", tenant.logs(name))
    tenant.annotate("plain", profile="torch")
    assert codes(tenant.capture("plain")) == ["TorchNeedsNewPod"]


@pytest.mark.full
def test_a_restricted_pod_takes_many_windows_and_outlives_its_agent(tenant, torch_pod):
    tenant.label_namespace(RESTRICTED)
    annotations = {"profile": "torch", "start": "manual", "duration": "1s"}
    env = {"STEPS": "1000000", "TORCHINDUCTOR_CACHE_DIR": "/dev/shm"}
    manifest = torch_pod("train", [SCRIPT, "workers"], annotations, env)
    manifest["spec"]["terminationGracePeriodSeconds"] = 1
    manifest["spec"]["containers"][0]["securityContext"] = specs.RESTRICTED
    # The policy forbids a hostPath in the pod, but not behind a claim.
    manifest["spec"]["volumes"] = [claim_on_pytorch(tenant)]
    tenant.create(manifest)
    tenant.running("train")
    wait.until(lambda: "ready" in tenant.logs("train"), "the loop to start", 240, 0.5)

    def window(trigger, **options):
        tenant.annotate("train", trigger=trigger, **options)
        return tenant.capture("train", trigger=trigger)

    first = steps_in(tenant.report(window("1")))
    for pid in node.processes(tenant.cluster, tenant.get("pod", "train"), "podprof-agent"):
        tenant.cluster.run("kill", "-KILL", pid)
    second = window("2", steps="1-20", duration="1m")

    steps = steps_in(tenant.report(second))
    assert first and len(steps) == 20 and steps[0] > first[-1]
    assert codes(second) == ["StepsAlreadyRun"]
    pod = tenant.get("pod", "train")
    assert not pod["spec"].get("shareProcessNamespace")
    assert pod["status"]["containerStatuses"][0]["restartCount"] == 0
    assert tenant.logs("train") == "ready\n"


@pytest.mark.full
def test_the_pods_of_a_running_job_trace_the_same_steps(tenant, torch_pod):
    service = {"clusterIP": "None", "selector": {"job-name": "ddp"}}
    metadata = {"name": "ddp"}
    tenant.create({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": service})
    env = {"WORLD_SIZE": "2", "MASTER_ADDR": "ddp-0.ddp", "GLOO_SOCKET_IFNAME": "eth0"}
    env |= {"STEPS": "1000000", "PAUSE": "0.015"}
    annotations = {"profile": "torch", "start": "manual"}
    spec = {"subdomain": "ddp", "terminationGracePeriodSeconds": 1}
    tenant.create(
        specs.indexed_job(torch_pod("ddp", [SCRIPT, "straggler"], annotations, env, **spec), 2)
    )
    wait.until(lambda: len(tenant.get("pod")) == 2, "two pods")
    for pod in tenant.get("pod"):
        name = pod["metadata"]["name"]
        tenant.running(name)
        wait.until(lambda n=name: "ready" in tenant.logs(n), f"{name} to train", 240, 0.5)
    reference, template = {"kind": "Job", "name": "ddp"}, {"profile": "torch", "duration": "4s"}
    tenant.create(specs.resource("CaptureSet", "why", workloadRef=reference, template=template))

    status = tenant.ended("captureset", "why")["status"]

    members = [tenant.report(tenant.get("capture", m["capture"])) for m in status["members"]]
    assert steps_in(members[0]) == steps_in(members[1]) and len(steps_in(members[0])) > 20
    assert "fetch_labels" in status["verdict"] and "straggler" in status, status["verdict"]
    assert status["straggler"]["rank"] == 1
