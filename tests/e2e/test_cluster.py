"""What the other tests take for granted about the cluster."""

import json
import subprocess

import pytest

from support import cluster as clusters
from support import images, policies
from support.api_socket import ApiError
from support.paths import ROOT


def pod(name, image, script, container=None, **spec):
    main = {"name": "main", "image": image, "args": [script], **(container or {})}
    spec = {"restartPolicy": "Never", "terminationGracePeriodSeconds": 1, **spec}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "labels": {"app": name}},
        "spec": {"containers": [main], **spec},
    }


def run_to_end(cluster, namespace, manifest):
    """Returns the finished pod and its output."""
    name = manifest["metadata"]["name"]
    cluster.apply(manifest, namespace=namespace)
    ended = cluster.wait(
        "pod", name, lambda p: p["status"]["phase"] in ("Succeeded", "Failed"), namespace
    )
    assert ended["status"]["phase"] == "Succeeded"
    return ended, cluster.logs(name, namespace=namespace)


def test_a_service_is_found_by_name_and_sees_the_clients_address(cluster, namespace, shell_image):
    serve = "exec httpd -f -vv -p 0.0.0.0:8080 -h /etc"
    fetch = (
        "until timeout 3 wget -q -O - http://server:8080/hostname 2>/dev/null; do sleep 0.2; done"
    )
    cluster.apply(pod("server", shell_image, serve), namespace=namespace)
    cluster.kubectl("expose", "pod/server", "--port=8080", namespace=namespace)
    cluster.wait("pod", "server", "Ready", namespace)

    client, output = run_to_end(cluster, namespace, pod("client", shell_image, fetch))

    assert output.strip() == "server"
    assert client["status"]["podIP"] + ":" in cluster.logs("server", namespace=namespace)


def test_a_claim_keeps_what_a_pod_without_root_wrote(cluster, namespace, shell_image):
    def with_claim(name, script):
        return pod(
            name,
            shell_image,
            script,
            container={"volumeMounts": [{"name": "data", "mountPath": "/data"}]},
            securityContext={"runAsUser": 65532, "runAsGroup": 65532, "fsGroup": 65532},
            volumes=[{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}],
        )

    claim = """
        apiVersion: v1
        kind: PersistentVolumeClaim
        metadata: {name: data}
        spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
    """
    cluster.apply(claim, namespace=namespace)

    run_to_end(cluster, namespace, with_claim("writer", "id -u >/data/note"))
    _, output = run_to_end(cluster, namespace, with_claim("reader", "cat /data/note"))

    assert output == "65532\n"


def test_pods_and_tests_reach_the_same_bucket(cluster, namespace, shell_image, bucket, tmp_path):
    key = f"{namespace}/folder/note"
    bucket.write(key, b"\x00kept\xff")
    bucket.mc("anonymous", "set", "download", f"store/{bucket.name}/{namespace}")
    fetch = (
        f"until timeout 3 wget -q -O /tmp/note {bucket.endpoint}/{bucket.name}/{key} 2>/dev/null"
    )
    script = f"{fetch}; do sleep 0.2; done; wc -c </tmp/note"

    _, output = run_to_end(cluster, namespace, pod("client", shell_image, script))

    assert output == "6\n"
    assert bucket.list(namespace) == [key]
    assert bucket.read(f"{bucket.url}/{key}") == b"\x00kept\xff"
    assert (bucket.download(f"{namespace}/folder", tmp_path) / "note").stat().st_size == 6


@pytest.fixture(scope="module")
def probe_image(cluster, tmp_path_factory):
    """The product's recipe, with a program that tells what it got in the agent's place."""
    folder = tmp_path_factory.mktemp("probe")
    program, image = folder / "podprof-agent", images.Image("localhost/probe:test", folder / "tar")
    subprocess.run(
        ["cc", "-o", program, ROOT / "tests/workloads/image_probe.c", "-lcap"], check=True
    )
    subprocess.run([ROOT / "scripts/build-image", image.archive, image.tag, program], check=True)
    return cluster.load_image(image)


@pytest.mark.parametrize("granted", [["PERFMON", "SYS_PTRACE"], []], ids=["granted", "none"])
def test_the_image_gives_the_agent_its_granted_capabilities_and_dns(
    cluster, namespace, probe_image, granted
):
    security = {
        "runAsNonRoot": True,
        "allowPrivilegeEscalation": False,
        "readOnlyRootFilesystem": True,
        "capabilities": {"drop": ["ALL"], "add": granted},
    }
    probe = pod("probe", probe_image, "kubernetes.default", {"securityContext": security})

    _, output = run_to_end(cluster, namespace, probe)

    assert json.loads(output) == {
        "user": "podprof",
        "capabilities": "cap_sys_ptrace,cap_perfmon=p" if granted else "=",
        "address": cluster.get("service", "kubernetes", "default")["spec"]["clusterIP"],
    }


def adding(capability):
    return {"capabilities": {"add": [capability]}}


@pytest.mark.full
@pytest.mark.parametrize(
    ("policy", "allowed", "refused", "words"),
    [
        (policies.like_scc, {"runAsUser": 1000629999}, {"runAsUser": 65532}, "in the ranges"),
        (policies.like_scc, {}, adding("SYS_PTRACE"), "security context constraint"),
        (policies.like_autopilot, adding("SYS_PTRACE"), adding("PERFMON"), "GKE Warden"),
        (policies.like_kyverno, {"runAsUser": 65532}, adding("SYS_PTRACE"), "was blocked"),
    ],
)
def test_a_policy_judges_every_kind_of_container(
    cluster, namespace, shell_image, policy, allowed, refused, words
):
    def refusal(kind, security, where=namespace):
        extra = {kind: [{"name": "extra", "image": shell_image, "securityContext": security}]}
        if kind == "ephemeralContainers":
            path = cluster.api.path("pod", "old/ephemeralcontainers", where, dryRun="All")
            request = ("PATCH", path, {"spec": extra}, "application/merge-patch+json")
        else:
            path = cluster.api.path("pod", namespace=where, dryRun="All")
            request = ("POST", path, pod("new", shell_image, "true", **extra))
        try:
            cluster.api.call(*request)
        except ApiError as error:
            return str(error)
        return ""

    cluster.create(pod("old", shell_image, "sleep 60"), namespace)
    with policy(cluster, namespace):
        for kind in policies.CONTAINER_LISTS:
            assert refusal(kind, allowed) == ""
            assert words in refusal(kind, refused)
        assert refusal("containers", refused, "default") == ""


@pytest.mark.full
def test_a_throwaway_cluster_leaves_the_host_as_it_was(cluster):
    if not isinstance(cluster, clusters.ThrowawayCluster):
        pytest.skip("the tests were asked to use another cluster")
    check = [ROOT / "tests/cluster/check-host-untouched", images.shell().archive]

    result = subprocess.run(check, capture_output=True, text=True, check=False)

    assert result.returncode == 0, result.stdout + result.stderr
