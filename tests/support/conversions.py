"""A controller and its converter on loopback, MinIO behind the fault proxy, and agents."""

import contextlib
import copy
import json
import subprocess
from pathlib import Path

from support import agent_calls, local_controller, minio, segments, wait
from support.apiserver import ApiServer
from support.fault_proxy import FaultProxy
from support.local_controller import HOST, OURS

MERGE_PATCH = "application/merge-patch+json"


class Site:
    """What outlasts the controllers that a test starts."""

    def __init__(self, api, store, proxy):
        self.api, self.store, self.proxy = api, store, proxy
        self.config = local_controller.install(api)
        self.bucket = store.make_bucket()
        self.namespaces = set()
        self.controller = self.converter = None

    @contextlib.contextmanager
    def running(self, storage=None, is_measured=False, **converter):
        """`converter` changes the chart's values of that name."""
        config = copy.deepcopy(self.config)
        config["converter"]["jobs"] |= converter.pop("jobs", {})
        config["converter"] |= converter
        storage = {"url": f"s3://{self.bucket}", "endpoint": self.proxy.endpoint, **(storage or {})}
        keys = {
            "AWS_ACCESS_KEY_ID": self.store.access_key,
            "AWS_SECRET_ACCESS_KEY": self.store.secret_key,
        }
        with (
            local_controller.running(
                self.api, config, storage, keys, is_measured=is_measured
            ) as self.controller,
            subprocess.Popen([*self.controller.process.args, "converter"]) as self.converter,
        ):
            try:
                yield self.controller
            finally:
                self.converter.terminate()

    def kill_controller(self):
        self.controller.process.kill()
        self.controller.process.wait()

    def add_pod(self, namespace, name, rank=None, **container):
        """One that runs, with an idle sidecar."""
        if namespace not in self.namespaces:
            self.controller.add_namespace(namespace)
            self.namespaces.add(namespace)
        agent = {"name": "podprof-agent", "image": "i", "restartPolicy": "Always"}
        agent["env"] = [{"name": "PODPROF_CONTROLLER", "value": HOST}]
        agent["securityContext"] = {"capabilities": {"add": ["PERFMON", "SYS_PTRACE"]}}
        main = {"name": "main", "image": "i", **container}
        main["env"] = [] if rank is None else [{"name": "RANK", "value": str(rank)}]
        spec = {"nodeName": f"node-{name}", "serviceAccountName": "a"}
        spec |= {"initContainers": [agent], "containers": [main]}
        pods = f"/api/v1/namespaces/{namespace}/pods"
        self.api.request("POST", pods, {"metadata": {"name": name}, "spec": spec})
        running = {"image": "i", "imageID": "i", "ready": True, "restartCount": 0}
        running["state"] = {"running": {"startedAt": "2026-01-01T00:00:00Z"}}
        status = {"phase": "Running", "containerStatuses": [{"name": "main", **running}]}
        status["initContainerStatuses"] = [{"name": "podprof-agent", **running}]
        self.api.request("PATCH", f"{pods}/{name}/status", {"status": status}, MERGE_PATCH)

    def create(self, kind, namespace, name, spec):
        body = {"apiVersion": OURS[6:], "kind": kind, "metadata": {"name": name}, "spec": spec}
        self.api.request("POST", f"{OURS}/namespaces/{namespace}/{kind.lower()}s", body)

    def start_capture(self, namespace, name, **spec):
        self.add_pod(namespace, name)
        self.create("Capture", namespace, name, {"podName": name, **spec})
        return Agent(self, namespace, name).begin()

    def start_set(self, namespace, ranks, **template):
        """The set has its namespace's name. Returns its agents."""
        for rank in range(ranks):
            self.add_pod(namespace, f"rank-{rank}", rank)
        self.create("CaptureSet", namespace, namespace, {"selector": {}, "template": template})
        return [Agent(self, namespace, f"rank-{rank}").begin() for rank in range(ranks)]

    def status(self, namespace, name, resource="captures"):
        path = f"{OURS}/namespaces/{namespace}/{resource}/{name}"
        return self.api.request("GET", path).get("status", {})

    def ending(self, namespace, name, resource="captures", **patience):
        def ended():
            status = self.status(namespace, name, resource)
            return status.get("phase") in ("Succeeded", "Failed") and status

        return wait.until(ended, f"the end of {name}", **patience)

    def raw_names(self, namespace):
        keys = self.store.keys(self.bucket, f"{namespace}/")
        return [key.rsplit("/", 1)[1] for key in keys if "/raw/" in key]

    def summary(self, status):
        folder = status["report"].removeprefix(f"s3://{self.bucket}/")
        return json.loads(self.store.read(self.bucket, f"{folder}summary.json"))

    def jobs(self):
        return self.api.request("GET", "/apis/batch/v1/namespaces/default/jobs")["items"]

    def run_job(self, job, work: Path):
        """Does what a kubelet would with it, but the controller is on loopback."""
        (container,) = job["spec"]["template"]["spec"]["containers"]
        variables = {variable["name"]: variable["value"] for variable in container["env"]}
        variables["PODPROF_CONTROLLER_IP"] = "127.0.0.1"
        work.mkdir()
        return segments.run("bin/podprof", *container["command"][1:], work, env=variables)


class Agent:
    def __init__(self, site, namespace, pod):
        self.site, self.namespace, self.pod = site, namespace, pod
        token = site.controller.token(pod, namespace=namespace)
        self.session = site.controller.call("POST", "/v1/session", {"token": token})[1]["session"]
        orders = wait.until(
            lambda: site.controller.call("POST", "/v1/orders", {}, self.session)[1]["orders"]
        )
        self.order = orders[0]["id"]

    def report(self, stage, **details):
        arguments = (self.site.controller, self.session, self.order, stage)
        assert agent_calls.report(*arguments, **details) == 200

    def begin(self):
        self.report("accepted")
        self.report("started")
        return self

    def put(self, number, content, connection=None):
        """Returns the status."""
        if not connection:
            with contextlib.closing(self.site.controller.connect()) as own:
                return self.put(number, content, own)
        path = f"/v1/captures/{self.order}/segments/{number}"
        headers = agent_calls.checksum(content)
        return local_controller.send(connection, "PUT", path, content, self.session, headers)[0]

    def send(self, contents, first=0):
        with contextlib.closing(self.site.controller.connect()) as connection:
            for number, content in enumerate(contents, first):
                assert self.put(number, content, connection) == 200

    def end(self):
        self.report("ended", endReason="duration")


@contextlib.contextmanager
def site(folder, store_parent=None):
    with (
        ApiServer(folder) as api,
        minio.server(parent=store_parent) as store,
        FaultProxy(store.port) as proxy,
    ):
        yield Site(api, store, proxy)
