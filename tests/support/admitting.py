"""A real API server that calls the controller's webhook, under the chart's own rules."""

import base64
import contextlib
import functools
import http.client
import json
import re
import socket
import ssl
import subprocess
from dataclasses import dataclass

import yaml

from support import apiserver, local_controller, owners, specs, wait
from support.paths import ROOT

LEVELS = ("privileged", "baseline", "restricted")
# One namespace for each level, and this one, where the chart grants all that it can.
TRUSTED = "trusted"
IMAGE, NSYS_IMAGE = "localhost/podprof:dev", "localhost/podprof-nsys:dev"
WEBHOOKS = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations/podprof"
SERVICE = "/api/v1/namespaces/default/services/podprof"
MERGE = "application/merge-patch+json"


@dataclass
class Answer:
    accepted: bool
    object: dict  # a Status, if it was refused
    warnings: list

    @property
    def ours(self):
        """Without the notice that each bare pod with a sidecar gets."""
        found = [warning for warning in self.warnings if "podprof" in warning.lower()]
        return [warning for warning in found if "added the sidecar" not in warning]


class Admitting:
    def __init__(self, server, controller):
        self.server, self.controller = server, controller
        tls = ssl.create_default_context(cafile=server.authority.certificate)
        self.connection = http.client.HTTPSConnection("127.0.0.1", server.port, context=tls)

    def path(self, manifest, namespace="privileged"):
        version = manifest["apiVersion"]
        prefix = "api" if version == "v1" else "apis"
        return f"/{prefix}/{version}/namespaces/{namespace}/{manifest['kind'].lower()}s"

    def send(self, method, path, body, content_type="application/json"):
        headers = {"Authorization": f"Bearer {self.server.token}", "Content-Type": content_type}
        try:
            self.connection.request(method, path, json.dumps(body), headers)
            reply = self.connection.getresponse()
        except (ConnectionError, ssl.SSLError):  # it was closed while idle
            self.connection.close()
            self.connection.request(method, path, json.dumps(body), headers)
            reply = self.connection.getresponse()
        warnings = [
            re.sub(r"\\(.)", r"\1", header.encode("latin-1").decode()[len('299 - "') : -1])
            for header in reply.headers.get_all("Warning", [])
        ]
        return Answer(reply.status < 300, json.loads(reply.read()), warnings)

    def create(self, manifest, namespace="privileged", dry_run=True):
        query = "?fieldValidation=Strict" + ("&dryRun=All" if dry_run else "")
        return self.send("POST", self.path(manifest, namespace) + query, manifest)

    def register(self, port, failure_policy):
        (webhook,) = chart_webhooks()
        webhook["clientConfig"]["service"]["port"] = port
        webhook["clientConfig"]["caBundle"] = base64.b64encode(
            self.controller.authority().encode()
        ).decode()
        webhook.update(failurePolicy=failure_policy, timeoutSeconds=30)
        self.server.request("PATCH", WEBHOOKS, {"webhooks": [webhook]}, MERGE)

    def probe(self):
        answer = self.create(specs.pod("probe", "i", annotations={"profile": "cpu"}))
        if not answer.accepted:
            return answer.object["message"]
        return "patched" if "initContainers" in answer.object["spec"] else "let in"

    def reach_webhook(self):
        """A failed call refuses the object, so that no test passes for lack of a webhook."""
        self.register(self.controller.ports["webhook"], "Fail")
        try:
            wait.until(lambda: self.probe() == "patched")
        except TimeoutError:
            raise TimeoutError(f"the webhook adds no sidecar: {self.probe()}") from None

    @contextlib.contextmanager
    def webhook_unreachable(self, failure_policy="Fail"):
        sign = "failed calling webhook" if failure_policy == "Fail" else "let in"
        with socket.socket() as deaf:
            deaf.bind(("127.0.0.1", 0))
            self.register(deaf.getsockname()[1], failure_policy)
            try:
                wait.until(lambda: sign in self.probe(), "the API server to lose the webhook")
                yield
            finally:
                self.reach_webhook()


@functools.cache
def _rendered_chart():
    render = ["helm", "template", "podprof", ROOT / "helm/podprof", "--kube-version=1.34.0"]
    return subprocess.check_output([*render, "--show-only=templates/webhook.yaml"])


def chart_webhooks():
    return yaml.safe_load(_rendered_chart())["webhooks"]


def _is_served(server, path):
    with contextlib.suppress(RuntimeError):
        return server.request("GET", path)


@contextlib.contextmanager
def running(folder):
    with apiserver.ApiServer(folder, ["--allow-privileged"], service_accounts=True) as server:
        config = local_controller.install(server)
        loopback = {"type": "ExternalName", "externalName": "127.0.0.1", "selector": None}
        server.request("PATCH", SERVICE, {"spec": loopback}, MERGE)
        for kind, (version, *_) in owners.KINDS.items():
            crds = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
            server.request("POST", crds, owners.bare_crd(kind, version))
            wait.until(functools.partial(_is_served, server, f"/apis/{version}/{kind.lower()}s"))
        for name in (*LEVELS, TRUSTED):
            labels = {"pod-security.kubernetes.io/enforce": name if name in LEVELS else LEVELS[0]}
            metadata = {"name": name, "labels": labels}
            server.request("POST", "/api/v1/namespaces", {"metadata": metadata})
            accounts = f"/api/v1/namespaces/{name}/serviceaccounts"
            server.request("POST", accounts, {"metadata": {"name": "default"}})
        # To list a namespace must not be enough where Pod Security forbids the capability.
        listed = [TRUSTED, "baseline", "restricted"]
        config["agent"].update(
            sysAdminNamespaces=[TRUSTED], sysNiceNamespaces=listed, allowHostPID=True
        )
        config["nsys"].update(image=NSYS_IMAGE, perfmonNamespaces=listed, sysAdminNamespaces=listed)
        with local_controller.running(server, config, {"url": f"file://{folder}/store"}) as started:
            api = Admitting(server, started)
            with contextlib.closing(api.connection):
                api.reach_webhook()
                yield api
