"""Seeded workloads whose end is known, to be run with podprof's annotation and without it."""

import contextlib
import http.client
import math
import threading
import time
from dataclasses import dataclass

from support import images, policies, specs, wait
from support.api_socket import ApiError
from support.paths import BUILD
from support.tenant import ENDED, container_status, phase

LABEL = "podprof.dev/test-twin"
NOT_PID_1 = 100
SCRIPTS = {
    "/entrypoint": f'[ $$ = 1 ] || exit {NOT_PID_1}; exec "$@"',
    # Argo's own program does this from outside, so the pod's spec does not show it.
    "/stop-step": "kill -TERM 1",
}
ENTRYPOINTS = {"plain": ["/split", "3"], "tini": ["/tini", "--"], "checking": ["/entrypoint"]}
TRAP = "trap 'echo stopped; exit 0' TERM"


@dataclass(frozen=True)
class Entry:
    """What the main container does after its work, and how that ends."""

    script: str = "echo done"
    output: str = "done\n"
    code: int = 0
    image: str = "plain"
    command: tuple = ("/bin/sh", "-c")
    labels: tuple = ()


ENTRIES = {
    "plain": Entry(),
    "failing": Entry("echo failed; exit 7", "failed\n", 7),
    "crashing": Entry("exec /segfault", "", 139),
    "writes to PID 1": Entry("echo done >/proc/1/fd/1"),
    "reads PID 1": Entry("tr '\\0' '\\n' </proc/1/environ | grep ^WORD=", "WORD=hello\n"),
    "signals PID 1": Entry(f"{TRAP}; kill -TERM 1; sleep 5; exit 9", "stopped\n"),
    # Kubernetes makes one dollar sign of two.
    "checks its PID": Entry(f"[ $$$$ = 1 ] || exit {NOT_PID_1}; echo done"),
    "tini": Entry(command=("/tini", "--", "/bin/sh", "-c")),
    "tini in the image": Entry(image="tini", command=()),
    "Argo": Entry(
        f"{TRAP}; /stop-step; sleep 5; exit 9",
        "stopped\n",
        labels=(("workflows.argoproj.io/workflow", "steps"),),
    ),
    "hidden PID 1": Entry(image="checking", command=()),
}
OWNERS = ("Job", "bare pod", "OnFailure")
# The list that each is in, its script and its output.
COMPANIONS = {
    "alone": None,
    "init container": ("initContainers", "echo prepared", "prepared\n"),
    "own sidecar": ("initContainers", f"{TRAP}; sleep 600 & wait", "stopped\n"),
    "second container": ("containers", "echo second", "second\n"),
}
# Requests and limits, each of millicores and MiB.
SIZES = {
    "BestEffort": None,
    "Burstable": ((100, 32), (200, 128)),
    "Guaranteed": ((200, 128), (200, 128)),
    "tight Burstable": ((100, 16), (200, 32)),
    "tight Guaranteed": ((200, 32), (200, 32)),
}
HELD_BYTES = 26 * 2**20
PLATFORMS = {
    "SCC": policies.like_scc,
    "Autopilot": policies.like_autopilot,
    "Kyverno": policies.like_kyverno,
}
POLICIES = ("none", "LimitRange", "quota", "restricted", *PLATFORMS)
# These refuse the sidecar, which only an owner that tries again can get over.
REFUSING = ("quota", *PLATFORMS)


@dataclass(frozen=True)
class Case:
    entry: str = "plain"
    owner: str = "Job"
    companion: str = "alone"
    size: str = "Burstable"
    policy: str = "none"

    def __str__(self):
        return ", ".join(vars(self).values())

    @property
    def is_hidden(self):
        """Whether a sidecar may fail its first attempt."""
        return self.entry == "hidden PID 1"

    @property
    def is_tight(self):
        return self.size.startswith("tight")

    def resources(self, containers=1):
        return {
            side: {"cpu": f"{cpu * containers}m", "memory": f"{memory * containers}Mi"}
            for side, (cpu, memory) in zip(
                ("requests", "limits"), SIZES[self.size] or (), strict=False
            )
        }

    def expected(self):
        """The outcome that it has where there is no podprof."""
        entry, held = ENTRIES[self.entry], f"{HELD_BYTES}\n" if self.is_tight else ""
        ends = {"main": (entry.code, 0, f"begun\n{held}{entry.output}")}
        if companion := COMPANIONS[self.companion]:
            ends["companion"] = (0, 0, companion[2])
        return ends

    def manifest(self, name, references, is_annotated, turns=8, **job_spec):
        """A turn of its work takes about half a second."""
        entry = ENTRIES[self.entry]
        work = f"for i in $(seq {turns}); do /split 0.02; sleep 0.45; done"
        if self.is_tight:
            # dd holds its block until the work is done, and the count shows that it lived.
            work = f"dd if=/dev/zero bs={HELD_BYTES} count=1 2>/dev/null | {{ {work}; wc -c; }}"
        script = f"echo begun; {work}; {entry.script}"
        common = {"resources": self.resources()}
        if self.policy == "restricted":
            common["securityContext"] = specs.RESTRICTED
        main = {**common, "env": [{"name": "WORD", "value": "hello"}]}
        if entry.command:
            main["command"] = [*entry.command, script]
        else:
            main["args"] = ["/bin/sh", "-c", script]
        annotations = {"profile": "cpu"} if is_annotated else {}
        labels = {LABEL: name, **dict(entry.labels)}
        pod = specs.pod(name, references[entry.image], None, annotations, main, labels)
        if companion := COMPANIONS[self.companion]:
            other = {"name": "companion", "image": references["plain"], **common}
            other["command"] = ["/bin/sh", "-c", companion[1]]
            if self.companion == "own sidecar":
                other["restartPolicy"] = "Always"
            pod["spec"].setdefault(companion[0], []).append(other)
        if self.policy == "SCC":
            pod["spec"]["securityContext"] = {"runAsUser": policies.UID_RANGE[0]}
        if self.owner == "OnFailure":
            pod["spec"]["restartPolicy"] = "OnFailure"
        if self.owner == "bare pod":
            return pod
        return specs.job(pod, backoffLimit=int(self.is_hidden), **job_spec)


def _is_possible(case):
    if case.policy == "quota" and not SIZES[case.size]:
        return False
    if case.owner == "bare pod":
        return not case.is_hidden and case.policy not in REFUSING
    # A Job deletes such a pod when it fails, and a restart in place keeps the sidecar.
    return case.owner == "Job" or not (case.is_hidden or ENTRIES[case.entry].code)


def cases(rng, count):
    """Each entry point and each policy on its own, and then random mixtures."""
    found = [Case(entry) for entry in ENTRIES] + [Case(policy=name) for name in POLICIES[1:]]
    entries, companions = [*ENTRIES, *["plain"] * 4], [*COMPANIONS, *["alone"] * 2]
    choices = (entries, OWNERS, companions, SIZES, [*POLICIES, *["none"] * 2])
    while len(found) < count:
        case = Case(*(rng.choice(list(values)) for values in choices))
        if _is_possible(case):
            found.append(case)
    return found[:count]


def build_images():
    files = {"/tini": "/usr/bin/tini"}
    specs.workload_image()  # which compiles these
    files |= {f"/{name}": BUILD / "images/test" / name for name in ("split", "segfault")}
    for path, script in SCRIPTS.items():
        files[path] = BUILD / f"images/test{path}"
        files[path].write_text(f"#!/bin/sh\n{script}\n")
        files[path].chmod(0o755)
    return {
        name: images.build(f"twin-{name}", files, entrypoint, shell=True)
        for name, entrypoint in ENTRYPOINTS.items()
    }


def patiently(call, *args, **options):
    """The API server or a node may be away, and a try whose answer was lost may have worked."""

    def attempt():
        try:
            return [call(*args, **options)]
        except ApiError as error:
            if error.status in (400, 403, 422):
                raise
            return [None] if error.status in (404, 409) else None
        except (OSError, http.client.HTTPException):
            return None

    return wait.until(attempt, call.__name__, timeout=300, interval=0.5)[0]


class Stage(contextlib.ExitStack):
    """Runs cases for many threads, which share its namespaces and one list of their pods."""

    def __init__(self, cluster):
        super().__init__()
        self.cluster = cluster
        self.references = {name: cluster.load_image(i) for name, i in build_images().items()}
        self._shared = {}
        self._pods, self._listed_at, self._listing = [], -math.inf, threading.Lock()

    def prepare(self, cases):
        """Returns a namespace for each. They are made now, while the API server is sure to work."""
        return [self._namespace_for(case) for case in cases]

    def _namespace_for(self, case):
        if case.policy in self._shared:
            return self._shared[case.policy]
        cluster = self.cluster
        name = self.enter_context(cluster.namespace(case.policy.lower()))
        if case.policy == "quota":
            at_once = 2 if case.companion in ("own sidecar", "second container") else 1
            cluster.create(policies.quota_for(case.resources(at_once)), name)
            cluster.wait("resourcequota", "quota", lambda found: found["status"]["used"], name)
            return name
        if case.policy == "LimitRange":
            cluster.create(policies.narrow_limit_range(), name)
        elif case.policy == "restricted":
            labels = {"pod-security.kubernetes.io/enforce": "restricted"}
            cluster.patch("namespace", name, {"metadata": {"labels": labels}})
        elif case.policy in PLATFORMS:
            self.enter_context(PLATFORMS[case.policy](cluster, name))
        self._shared[case.policy] = name
        return name

    def pods(self, name):
        """Of the workload with this name, oldest first, as they were at most a second ago."""
        with self._listing:
            if time.monotonic() - self._listed_at > 1:
                path = f"/api/v1/pods?labelSelector={LABEL}"
                self._pods = patiently(self.cluster.api.call, "GET", path)["items"]
                self._listed_at = time.monotonic()
            found = [pod for pod in self._pods if pod["metadata"]["labels"][LABEL] == name]
        return sorted(found, key=lambda pod: pod["metadata"]["creationTimestamp"])

    def last_attempt(self, case, name):
        """The pod that is to be judged, once it has ended."""
        pods = self.pods(name)
        if pods and case.is_hidden and has_sidecar(pods[0]) and _end(pods[0]) == NOT_PID_1:
            pods = pods[1:]
        return pods[0] if pods and phase(pods[0]) in ENDED else None

    def outcome(self, case, pod):
        """The exit code, the restarts and the output of each of the workload's own containers."""
        api, metadata = self.cluster.api, pod["metadata"]

        def of(name):
            path = api.path("pod", f"{metadata['name']}/log", metadata["namespace"], container=name)
            output = None if _end(pod, name) is None else patiently(api.call, "GET", path)
            return _end(pod, name), container_status(pod, name).get("restartCount"), output

        return {name: of(name) for name in case.expected()}


def has_sidecar(pod):
    return any(c["name"] == "podprof-agent" for c in pod["spec"].get("initContainers", []))


def _end(pod, container="main"):
    return container_status(pod, container).get("state", {}).get("terminated", {}).get("exitCode")
