"""Real PyTorch jobs on the cluster."""

import pytest

from support import node, pytorch, specs, wait
from support.tenant import exit_code, phase


def test_a_training_job_shows_python_and_native_frames_of_its_loader_workers_too(tenant, torch_pod):
    args = ["/app/train_transformer.py", "--seconds=5", "--workers=2"]
    annotations = {"profile": "cpu", "duration": "until-exit"}
    tenant.create(specs.job(torch_pod("train", args, annotations, {"RANK": "3"})))
    name = tenant.pod_of("train")

    report = tenant.report(tenant.capture(name, timeout=240))

    assert exit_code(tenant.ended("pod", name)) == 0 and "trained" in tenant.logs(name)
    training = [stack for stack in report.stacks if "train_step (" in ";".join(stack)]
    assert any("at::" in frame for stack in training for frame in stack)
    assert report.count("_worker_loop", "tokenize") > 10
    assert report.count("train_step", "_PyEval_EvalFrameDefault") < report.count("train_step") / 10
    assert report.quality["completeStacksPercent"] > 95
    assert {process["rank"] for process in report.summary["processes"]} == {"3"}


@pytest.mark.full
def test_with_sys_nice_a_sidecar_reads_the_frames_of_imports(tenant, torch_pod, podprof):
    imports = f"for _ in 1 2 3; do {pytorch.python()} -B -c 'import torch'; done"
    script = f"trap 'go=1' USR1; until [ $go ]; do sleep 0.1; done; {imports}"
    manifest = torch_pod("cold", [script], {"profile": "cpu", "duration": "until-exit"})
    manifest["spec"]["containers"][0]["command"] = ["sh", "-c"]
    with podprof.upgraded({"agent": {"sysNiceNamespaces": [tenant.namespace]}}):
        tenant.create(manifest)
        tenant.capture("cold", phases=["Recording"])
        pod = tenant.get("pod", "cold")
        (sampler,) = node.processes(tenant.cluster, pod, "podprof-record")
        node.allow_realtime(tenant.cluster, sampler)
        tenant.cluster.run("kill", "-USR1", min(node.processes(tenant.cluster, pod, "sh"), key=int))
        capture = tenant.capture("cold")

    quality = tenant.report(capture).quality
    print(quality)
    assert capture["status"]["privilege"]["sysNice"]
    assert quality["samples"] > 200 and quality["tornReads"] < 0.04 * quality["samples"]


def start_all_reduce(tenant, torch_pod, flag, annotations):
    """Three ranks of an indexed Job, once each has taken a step. Returns their pods' names."""
    service = {"clusterIP": "None", "selector": {"job-name": "gloo"}}
    metadata = {"name": "gloo"}
    tenant.create({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": service})
    env = {"WORLD_SIZE": "3", "MASTER_ADDR": "gloo-0.gloo", "GLOO_SOCKET_IFNAME": "eth0"}
    spec = {"subdomain": "gloo", "terminationGracePeriodSeconds": 1}
    manifest = torch_pod("gloo", ["/app/allreduce.py", flag], annotations, env, **spec)
    tenant.create(specs.indexed_job(manifest, 3))
    wait.until(lambda: len(tenant.get("pod")) == 3, "three pods")
    names = sorted(pod["metadata"]["name"] for pod in tenant.get("pod"))
    for name in names:
        tenant.running(name)
        wait.until(lambda n=name: "ready" in tenant.logs(n), f"{name} to train", 240, 0.5)
    return names


@pytest.mark.parametrize("profile", ["wall", pytest.param("cpu", marks=pytest.mark.full)])
def test_the_slow_rank_of_an_all_reduce_is_named(tenant, torch_pod, profile):
    names = start_all_reduce(tenant, torch_pod, "--slow-rank=1", {})
    reference = {"kind": "Job", "name": "gloo"}
    template = {"profile": profile, "duration": "4s"}
    tenant.create(specs.resource("CaptureSet", "why", workloadRef=reference, template=template))

    ended = tenant.ended("captureset", "why")

    assert phase(ended) == "Succeeded"
    straggler = ended["status"]["straggler"]
    node = tenant.get("pod", names[1])["spec"]["nodeName"]
    assert (int(straggler["rank"]), straggler["pod"], straggler["node"]) == (1, names[1], node)
    assert b"slow_preprocess" in tenant.report(ended).files["summary.json"]


def test_dump_finds_the_hung_rank_while_another_capture_runs(tenant, torch_pod):
    annotations = {"profile": "cpu", "duration": "until-exit"}
    names = start_all_reduce(tenant, torch_pod, "--hung-rank=2", annotations)
    wait.until(lambda: "hung" in tenant.logs(names[2]), "the rank to hang")
    tenant.the_set(lambda s: phase(s) == "Recording")

    output = tenant.podprof("dump", "job/gloo").stdout

    assert output.index(names[2]) < output.index("hang_forever") < output.index(names[0])
    assert "GIL" in output[: output.index(names[0])] and "heartbeat" in output
    verdict, stacks = output.split("===", 1)
    assert "called by average_gradients" in verdict and stacks.count("average_gradients") == 1
