"""Faults of podprof's parts and of what is around them, on the throwaway cluster.

Each is a context manager: the fault has struck on entry, and is over on exit.
"""

import base64
import contextlib
import hashlib
import hmac
import json
import re
import time
import urllib.request

from support import fault_proxy, node, wait
from support.release import NAMESPACE

RESET = "-j REJECT --reject-with tcp-reset"
SESSION = re.compile(rb"(v1:[^\0]*):\d{13}:[0-9a-f]{64}")


def name_of(pod):
    return pod["metadata"]["name"]


class Faults:
    def __init__(self, release, store):
        self.release = release
        self.cluster = release.cluster
        self.store = store

    def store_down(self):
        rule = f"INPUT -p tcp --dport {self.store.server_port} {RESET}"
        return node.firewall_rule(self.cluster, rule)

    def store_silent(self):
        return self.store.injected(fault_proxy.hang)

    def store_slow(self):
        return self.store.injected(fault_proxy.delay(3))

    def store_answering_503(self):
        return self.store.injected(fault_proxy.s3_error(503, "SlowDown"))

    @contextlib.contextmanager
    def store_cutting_connections(self):
        reads = self.store.injected(fault_proxy.cut_reply(after=20), "GET")
        with reads, self.store.injected(fault_proxy.lose_reply, "PUT|POST"):
            yield

    def store_hiding_errors_in_200(self):
        return self.store.injected(fault_proxy.s3_error(200, "InternalError"), r"PUT|POST|GET .*\?")

    @contextlib.contextmanager
    def keys_rotated(self):
        """For controllers on node1, whose keys are already those of a Bucket.add_user()."""
        bucket = self.release.bucket
        old, new = bucket.add_user()
        self.cluster.apply(bucket.secret("store"), namespace=NAMESPACE)

        def is_refreshed(pod):
            # A change to a pod makes its kubelet do now what it would do within a minute or two.
            nudge = {"metadata": {"annotations": {"podprof.dev/test-nudge": str(time.time())}}}
            self.cluster.patch("pod", name_of(pod), nudge, NAMESPACE)
            volumes = f"/var/lib/kubelet/pods/{pod['metadata']['uid']}/volumes"
            search = ["grep", "-rqs", "--include=AWS_ACCESS_KEY_ID", new, volumes]
            return self.cluster.run(*search, check=False).returncode == 0

        for pod in self.release.pods():
            wait.until(lambda pod=pod: is_refreshed(pod), "new keys", timeout=150, interval=1)
        bucket.mc("admin", "user", "disable", "store", old)
        yield

    def network_cut(self):
        """Between the agents and the controller."""
        return node.firewall_rule(self.cluster, "FORWARD -p tcp --dport 8443 -j DROP")

    @contextlib.contextmanager
    def api_server_down(self):
        paused = self.cluster.folder / "api-server.paused"
        paused.touch()
        try:
            pid = self.cluster.run("pgrep", "-x", "kube-apiserver").stdout.strip()
            self.cluster.run("kill", "-KILL", pid)
            wait.until(paused.read_text, "the node to see its end")
            yield
        finally:
            paused.unlink()
            ready = ["get", "--raw", "/readyz"]
            wait.until(
                lambda: self.cluster.kubectl(*ready, check=False).returncode == 0,
                "the API server",
                timeout=180,
                interval=1,
            )

    @contextlib.contextmanager
    def history_compacted(self):
        """What happens meanwhile can no longer be watched when the controller is let back in."""
        with contextlib.ExitStack() as stack:
            for pod in self.release.pods():
                rule = f"INPUT -s {pod['status']['podIP']} -p tcp --dport 6443 {RESET}"
                stack.enter_context(node.firewall_rule(self.cluster, rule))
            yield
            # The API server keeps a history of its own until it restarts.
            with self.api_server_down():
                revision = self._etcd("range", key="AA==")["header"]["revision"]
                self._etcd("compaction", revision=revision)

    def _etcd(self, call, **body):
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        request = (f"http://127.0.0.1:2379/v3/kv/{call}", json.dumps(body).encode())
        return node.in_network(self.cluster, lambda: json.load(opener.open(*request)))

    def _command_line(self, pid):
        return self.cluster.run("cat", f"/proc/{pid}/cmdline", check=False).stdout

    def processes_of(self, pod, container):
        """Of a pod of the controller."""
        pids = node.processes(self.cluster, pod, "podprof-control")
        is_converter = container == "converter"
        return [pid for pid in pids if ("converter" in self._command_line(pid)) == is_converter]

    def signal(self, signal, container, pods=None):
        for pod in pods or self.release.pods():
            pids = wait.until(lambda pod=pod: self.processes_of(pod, container), container)
            self.cluster.run("kill", f"-{signal}", *pids, check=False)

    @contextlib.contextmanager
    def controllers_killed(self, pods=None):
        self.signal("KILL", "controller", pods)
        yield

    @contextlib.contextmanager
    def converters_killed(self, pods=None):
        """Stopped first, so that they die with work in hand."""
        self.signal("STOP", "converter", pods)
        try:
            yield
        finally:
            self.signal("KILL", "converter", pods)

    @contextlib.contextmanager
    def chart_upgraded(self, changes=None):
        self.release.begin_upgrade(changes or {"logLevel": "warning"})

        def is_stopping():
            return any("deletionTimestamp" in pod["metadata"] for pod in self.release.pods())

        wait.until(is_stopping, "an old controller to stop", timeout=120, interval=0.05)
        yield
        self.release.await_ready()

    def _identity(self, field):
        return base64.b64decode(
            self.cluster.get("secret", "podprof-identity", NAMESPACE)["data"][field]
        )

    @contextlib.contextmanager
    def certificates_renewed(self):
        with self.chart_upgraded({"webhook": {"certificateLifetime": "6s"}}):
            yield
        for _ in range(2):
            last = self._identity("tls.crt")
            wait.until(lambda last=last: self._identity("tls.crt") != last, "a new certificate")

    def expire_session(self, pod):
        """Swaps the session in a sidecar's outbox for one that ended years ago."""
        (agent,) = node.processes(self.cluster, pod, "podprof-agent")
        outbox = f"/proc/{agent}/root/var/run/podprof/shared/outbox"
        found = SESSION.search(self.cluster.run("head", "-c4096", outbox, text=False).stdout)
        statement = found[1] + b":1000000000000"
        signature = hmac.new(self._identity("ticket.key"), b"session:" + statement, hashlib.sha256)
        write = ["dd", f"of={outbox}", "bs=4096", f"seek={found.start()}", "oflag=seek_bytes"]
        session = statement + b":" + signature.hexdigest().encode()
        self.cluster.run(*write, "conv=notrunc", input=session, text=False)

    def restore(self):
        """Gives the next test a controller with the usual values, and no restart to its name."""
        self.release.upgrade()
        statuses = {name_of(pod): pod["status"]["containerStatuses"] for pod in self.release.pods()}
        self.release.replace(
            [name for name, found in statuses.items() if any(s["restartCount"] for s in found)]
        )


@contextlib.contextmanager
def injectable(release):
    """Yields the Faults, while the controller's calls to the store pass through a FaultProxy."""
    cluster, namespace = release.cluster, release.bucket.namespace
    service = cluster.get("service", "minio", namespace)["spec"]["clusterIP"]
    server = cluster.get("pod", "minio", namespace)["status"]["podIP"]
    proxy = node.in_network(cluster, lambda: fault_proxy.FaultProxy(9000, server, node.ADDRESS))
    detour = f"-p tcp -j DNAT --to {node.ADDRESS}:{proxy.server_port}"
    with (
        proxy,
        # A worker has replaced the Service's address by the time that its packets get here.
        node.firewall_rule(cluster, f"PREROUTING -d {service},{server} {detour}", table="nat"),
        node.firewall_rule(cluster, f"FORWARD -d {server} -p tcp {RESET}"),
    ):
        yield Faults(release, proxy)
