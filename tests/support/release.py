"""podprof, installed from its chart."""

import contextlib
import json
import os
from pathlib import Path

from support import images, specs, wait
from support.api_socket import ApiError
from support.cluster import ThrowawayCluster
from support.paths import ROOT

CHART = ROOT / "helm/podprof"
NAMESPACE = "podprof"
SELECTOR = "app.kubernetes.io/name=podprof"
HELPER_LABEL = "podprof.dev/test-helper"


def merged(base, changes):
    result = dict(base)
    for key, value in changes.items():
        nested = isinstance(value, dict) and isinstance(base.get(key), dict)
        result[key] = merged(base[key], value) if nested else value
    return result


class Release:
    def __init__(self, cluster, bucket, image):
        self.cluster = cluster
        self.bucket = bucket
        storage = {"url": f"{bucket.url}/team/", "endpoint": bucket.endpoint}
        self.values = {"image": image, "storage": {**storage, "existingSecret": "store"}}
        # The helper runs only inside node_helper(). It must never adjust this machine's level.
        self.values["node"] = {"enabled": True, "nodeSelector": {HELPER_LABEL: "true"}}
        # Only the tests that use it build and load it.
        self.values["nsys"] = {"image": images.NSYS_TAG}
        # The throwaway cluster's own, as it can pull none.
        is_throwaway = isinstance(cluster, ThrowawayCluster)
        self.values["agent"] = {"standInImage": "localhost/pause:1"} if is_throwaway else {}
        # On Debian's and older Ubuntu's own kernels PERFMON is not enough.
        if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2:
            self.values["agent"]["sysAdminNamespaces"] = ["*"]

    def begin_upgrade(self, changes=None):
        """Installs the tests' values with `changes`, and returns the chart's notes."""
        values = json.dumps(merged(self.values, changes or {}))
        command = ["upgrade", "--install", "podprof", CHART, "--values=-", "--reset-values"]
        return self.cluster.helm(*command, namespace=NAMESPACE, input=values).stdout

    def upgrade(self, changes=None):
        notes = self.begin_upgrade(changes)
        self.await_ready()
        return notes

    @contextlib.contextmanager
    def upgraded(self, changes):
        try:
            yield self.upgrade(changes)
        finally:
            self.upgrade()

    @contextlib.contextmanager
    def node_helper(self):
        """Runs the helper on every node, and gives one node's Lease."""
        nodes = [node["metadata"]["name"] for node in self.cluster.get("node")]

        def label(value):
            for node in nodes:
                self.cluster.patch("node", node, {"metadata": {"labels": {HELPER_LABEL: value}}})

        def leases():
            found = self.cluster.get("lease", None, NAMESPACE, "podprof.dev/node-facts")
            return [lease for lease in found if lease["metadata"].get("annotations")]

        try:
            label("true")
            wait.until(lambda: len(leases()) == len(nodes), "the nodes' facts", timeout=120)
            yield leases()[0]
        finally:
            label(None)
            wait.until(lambda: not self.cluster.get("pod", None, NAMESPACE, f"{SELECTOR}-node"))

    def pods(self):
        return self.cluster.get("pod", namespace=NAMESPACE, selector=SELECTOR)

    def leader(self):
        """The name of the pod that holds the lease."""
        return self.cluster.get("lease", "podprof", NAMESPACE)["spec"].get("holderIdentity")

    def await_ready(self):
        def rolled_out():
            deployment = self.cluster.get("deployment", "podprof", NAMESPACE)
            status, wanted = deployment["status"], deployment["spec"]["replicas"]
            counts = [status.get(f"{kind}Replicas", 0) for kind in ("updated", "available")]
            current = status.get("observedGeneration") == deployment["metadata"]["generation"]
            return current and counts == [wanted, wanted] and len(self.pods()) == wanted

        wait.until(rolled_out, "the controller to roll out", timeout=180, interval=0.2)
        if self.pods():
            wait.until(self.webhook_answers, "the webhook to answer", interval=0.2)

    def replace(self, names):
        """Deletes these pods of the controller, and waits for new ones."""
        for name in names:
            with contextlib.suppress(ApiError):  # it may have gone already
                self.cluster.delete("pod", name, NAMESPACE, gracePeriodSeconds=1)
        wait.until(
            lambda: all(pod["metadata"]["name"] not in names for pod in self.pods()), timeout=180
        )
        self.await_ready()

    def webhook_answers(self):
        probe = specs.pod("probe", "none", annotations={"profile": "cpu"})
        path = self.cluster.api.path("pod", dryRun="All")
        return "initContainers" in self.cluster.api.call("POST", path, probe)["spec"]

    def stopped(self):
        return self.upgraded({"controller": {"replicas": 0}})

    def logs(self):
        """The JSON lines of each controller."""
        names = [pod["metadata"]["name"] for pod in self.pods()]
        texts = [self.cluster.logs(name, "controller", NAMESPACE) for name in names]
        return [json.loads(line) for text in texts for line in text.splitlines()]

    def metrics(self, pod=None):
        name = (pod or self.pods()[0])["metadata"]["name"]
        path = self.cluster.api.path("pod", f"{name}:8080/proxy/metrics", NAMESPACE)
        return self.cluster.api.call("GET", path)


@contextlib.contextmanager
def install(cluster, bucket, image):
    labels = {"pod-security.kubernetes.io/warn": "restricted"}
    metadata = {"name": NAMESPACE, "labels": labels}
    cluster.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})
    cluster.apply(bucket.secret("store"), namespace=NAMESPACE)
    release = Release(cluster, bucket, image)
    # A cluster that is kept between runs may have an older build under the same tag.
    old = [pod["metadata"]["name"] for pod in release.pods()]
    release.begin_upgrade()
    release.replace(old)
    yield release
    if os.environ.get("PODPROF_TEST_KUBECONFIG"):
        cluster.helm("uninstall", "podprof", namespace=NAMESPACE)
