"""From annotations to a watch's Capture and its end. The test is the kubelet, and writes what a
replica would of the agent's word."""

import datetime

import pytest

from support import local_controller, owners, wait
from support.apiserver import ApiServer, missing_programs
from support.local_controller import HOST, OURS, PODS
from support.tenant import codes, finding, phase

CAPTURES = f"{OURS}/namespaces/default/captures"
MERGE = "application/merge-patch+json"
MAIN = {"name": "main", "image": "i"}
WATCHED = {"watch": "true"}
LEADER_WORKER_API = "leaderworkerset.x-k8s.io/v1"


@pytest.fixture(scope="module")
def controller(tmp_path_factory):
    if missing := missing_programs():
        pytest.skip(f"needs {' and '.join(missing)}")
    storage = {"url": f"file://{tmp_path_factory.mktemp('store')}"}
    with ApiServer(tmp_path_factory.mktemp("api")) as server:
        config = local_controller.install(server)
        config["budgets"]["node"] = config["watchBudgets"]["node"] = 1
        crds = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
        server.request("POST", crds, owners.bare_crd("LeaderWorkerSet", LEADER_WORKER_API))
        with local_controller.running(server, config, storage) as started:
            yield started


def ours(annotations):
    return {f"podprof.dev/{key}": value for key, value in annotations.items()}


def now(offset=0):
    moment = datetime.datetime.now(datetime.UTC) + datetime.timedelta(seconds=offset)
    return moment.strftime("%Y-%m-%dT%H:%M:%SZ")


def annotate(controller, path, **annotations):
    patch = {"metadata": {"annotations": ours(annotations)}}
    controller.server.request("PATCH", path, patch, MERGE)


def container_status(name, state, **more):
    fixed = {"image": "i", "imageID": "i", "ready": True, "started": True, "restartCount": 0}
    return {"name": name, "state": state, **fixed, **more}


class Pod:
    """Runs on a node of its own name, unless it is given one."""

    def __init__(self, controller, name, annotations, sidecar=True, node=None, **metadata):
        self.controller, self.server = controller, controller.server
        self.name, self.path = name, f"{PODS}/{name}"
        self.restarts, self.started = 0, now(-100)
        spec = {"nodeName": node or name, "serviceAccountName": "a", "containers": [MAIN]}
        status = {"phase": "Running"}
        if sidecar:
            agent = {"name": "podprof-agent", "image": "i", "restartPolicy": "Always"}
            agent["env"] = [{"name": "PODPROF_CONTROLLER", "value": HOST}]
            agent["securityContext"] = {"capabilities": {"add": ["PERFMON", "SYS_PTRACE"]}}
            spec["initContainers"] = [agent]
            status["initContainerStatuses"] = [container_status("podprof-agent", self.running)]
        metadata |= {"name": name, "annotations": ours(annotations)}
        self.server.request("POST", PODS, {"metadata": metadata, "spec": spec})
        self.show(containerStatuses=[container_status("main", self.running)], **status)

    @property
    def running(self):
        return {"running": {"startedAt": self.started}}

    def show(self, **status):
        self.server.request("PATCH", f"{self.path}/status", {"status": status}, MERGE)

    def get(self):
        return self.server.request("GET", self.path)

    def annotate(self, **annotations):
        annotate(self.controller, self.path, **annotations)

    def agents(self):
        return sorted(agent["name"] for agent in self.get()["spec"].get("ephemeralContainers", []))

    def show_agents(self, latest):
        """The earlier ones have ended."""
        *earlier, last = self.agents()
        statuses = [container_status(name, {"terminated": {"exitCode": 137}}) for name in earlier]
        self.show(ephemeralContainerStatuses=[*statuses, container_status(last, latest)])

    def restart(self, code=1, reason="Error"):
        """Ephemeral agents die with the container."""
        end = {"exitCode": code, "reason": reason, "startedAt": self.started, "finishedAt": now()}
        self.restarts += 1
        self.started = now(self.restarts - 100)
        more = {"restartCount": self.restarts, "lastState": {"terminated": end}}
        dead = [container_status(name, {"terminated": {"exitCode": 137}}) for name in self.agents()]
        main = container_status("main", self.running, **more)
        self.show(containerStatuses=[main], ephemeralContainerStatuses=dead)

    def captures(self):
        found = self.server.request("GET", CAPTURES)["items"]
        return [capture for capture in found if capture["spec"]["podName"] == self.name]

    def watch(self, stage, condition=bool):
        def found():
            watches = [c for c in self.captures() if "watch" in c["spec"]]
            at_stage = [c for c in watches if c.get("status", {}).get("stage") == stage]
            return next(filter(condition, at_stage), None)

        return wait.until(found, f"a watch of {self.name} to be {stage}", interval=0.05)

    def hear(self, watch, **recording):
        path = f"{CAPTURES}/{watch['metadata']['name']}/status"
        self.server.request("PATCH", path, {"status": {"recording": recording}}, MERGE)

    def record(self):
        """Takes the order, and returns the watch."""
        watch = self.watch("Ordered")
        if watch["status"]["agent"]["mode"] == "ephemeral":
            self.show_agents(self.running)
        self.hear(watch, acceptedAt=now(), startedAt=now(), heardBy="podprof")
        return self.watch("Recording", lambda c: c["metadata"]["uid"] == watch["metadata"]["uid"])

    def heed_stop(self):
        watch = self.watch("Recording", lambda c: "stopRequestedAt" in c["status"])
        self.hear(watch, endedAt=now(), endReason="stopped")

    def event(self, reason):
        def found():
            path = f"/api/v1/namespaces/default/events?fieldSelector=reason={reason}"
            events = self.server.request("GET", path)["items"]
            return [e["message"] for e in events if e["involvedObject"]["name"] == self.name]

        return "\n".join(wait.until(found, f"the Event {reason}", interval=0.05))


def own(controller, version, kind, name, spec, **metadata):
    """Creates an owner. Returns its path, and the metadata of what it owns."""
    path = f"/apis/{version}/namespaces/default/{kind.lower()}s"
    manifest = {"apiVersion": version, "kind": kind, "metadata": {"name": name, **metadata}}
    uid = controller.server.request("POST", path, {**manifest, "spec": spec})["metadata"]["uid"]
    reference = {"apiVersion": version, "kind": kind, "name": name, "uid": uid, "controller": True}
    return f"{path}/{name}", {"ownerReferences": [reference]}


JOB = {"template": {"spec": {"containers": [MAIN], "restartPolicy": "Never"}}}
REPLICAS = {
    "selector": {"matchLabels": {"app": "a"}},
    "template": {"metadata": {"labels": {"app": "a"}}, "spec": {"containers": [MAIN]}},
}


def test_each_run_of_a_container_has_a_watch_which_tells_how_it_ended(controller):
    pod = Pod(controller, "runs", {"watch": " Crash, HANG ", "keep": "90 min"})
    first = pod.record()
    assert (first["spec"]["watch"], first["spec"]["keep"]) == ("hang,crash", "1h30m")
    assert pod.event("Watching")

    pod.restart(137, "OOMKilled")
    # It waits for the agent's last data, and tells of the exit meanwhile.
    told = pod.watch("Recording", lambda c: "exit" in c["status"])
    assert told["status"]["exit"] == {"code": 137, "reason": "OOMKilled"}
    pod.heed_stop()
    ended = pod.watch("Succeeded", lambda c: "finalizers" not in c["metadata"])
    second = pod.record()

    assert ended["status"]["conditions"][0]["message"] == "its container has ended"
    assert codes(ended) == codes(second) == [] and "report" not in ended["status"]
    assert [c["status"]["target"]["restarts"] for c in (ended, second)] == [0, 1]
    assert "podprof.dev/status" not in pod.get()["metadata"]["annotations"]


def test_a_running_job_is_watched_changed_and_released_by_its_own_annotation(controller):
    path, owned = own(controller, "batch/v1", "Job", "train", JOB)
    pod = Pod(controller, "train-0", {}, sidecar=False, **owned)
    other = Pod(controller, "train-1", {"profile": "none"}, sidecar=False, **owned)

    annotate(controller, path, watch="true")
    watch = pod.record()
    annotate(controller, path, watch="record", keep="7d")
    changed = pod.watch("Recording", lambda c: c["spec"]["keep"] == "7d")
    assert changed["metadata"]["uid"] == watch["metadata"]["uid"]
    assert changed["spec"]["watch"] == "record"

    annotate(controller, path, keep="a week")
    assert 'podprof.dev/keep on Job train: "a week" is not a' in pod.event("InvalidAnnotation")
    assert pod.captures() == [changed]

    annotate(controller, path, watch=None, keep=None)
    pod.heed_stop()
    assert "no longer ask" in pod.event("WatchEnded")
    annotate(controller, path, watch="true")
    assert pod.record()["metadata"]["name"] != watch["metadata"]["name"]
    assert pod.agents() == ["podprof-agent-1"] and other.captures() == []


def test_a_deployment_decides_and_not_the_copy_on_its_replica_set(controller):
    watched = {"annotations": ours(WATCHED)}
    path, owned = own(controller, "apps/v1", "Deployment", "web", REPLICAS, **watched)
    _, owned = own(controller, "apps/v1", "ReplicaSet", "web-1", REPLICAS, **owned, **watched)
    pod = Pod(controller, "web-1-a", {}, **owned)
    pod.record()

    annotate(controller, path, watch=None)

    pod.heed_stop()
    pod.watch("Succeeded")


@pytest.mark.full
def test_pods_inherit_through_a_cron_job_and_by_the_labels_of_a_leader_worker_set(controller):
    nightly = {"schedule": "@daily", "jobTemplate": {"spec": JOB}}
    cron, owned = own(controller, "batch/v1", "CronJob", "nightly", nightly)
    _, owned = own(controller, "batch/v1", "Job", "nightly-1", JOB, **owned)
    group, _ = own(controller, LEADER_WORKER_API, "LeaderWorkerSet", "llm", {})
    labels = {"leaderworkerset.sigs.k8s.io/name": "llm"}
    pods = {
        cron: Pod(controller, "nightly-1-a", {}, **owned),
        group: Pod(controller, "llm-0-1", {}, labels=labels),
    }
    for path, pod in pods.items():
        annotate(controller, path, watch="hang")
        assert pod.watch("Ordered")["spec"]["watch"] == "hang"


def test_false_on_a_job_ends_the_watch_that_its_template_asks_for(controller):
    path, owned = own(controller, "batch/v1", "Job", "fixed", JOB)
    pod = Pod(controller, "fixed-0", WATCHED, **owned)
    pod.record()

    annotate(controller, path, watch="false")

    pod.heed_stop()
    pod.watch("Succeeded")


def test_watches_have_a_budget_of_their_own(controller):
    first = Pod(controller, "first", WATCHED, node="full")
    first.record()
    second = Pod(controller, "second", WATCHED, node="full")
    waiting = second.watch("Ready", codes)
    assert "watchBudgets.node" in finding(waiting, "BudgetExceeded")["message"]

    first.annotate(profile="cpu")
    wait.until(lambda: "Ordered" in [c.get("status", {}).get("stage") for c in first.captures()])
    assert [codes(capture) for capture in first.captures()] == [[], []]

    first.annotate(profile="none")
    first.heed_stop()
    assert codes(second.record()) == []


def test_it_leaves_two_ephemeral_agents_for_captures_and_says_that_it_stops(controller):
    pod = Pod(controller, "loop", WATCHED, sidecar=False)
    for _ in range(6):
        pod.record()
        pod.restart()

    stopped = pod.watch("Failed")

    assert codes(stopped) == ["WatchAgentLimit"] and "6 of its 8" in pod.event("WatchAgentLimit")
    pod.annotate(profile="cpu")
    wait.until(lambda: len(pod.agents()) == 7, "an agent for the capture")


def test_an_agent_that_is_too_old_is_passed_over_once(controller):
    pod = Pod(controller, "old", WATCHED)
    pod.hear(pod.watch("Ordered"), cannotWatch=True)

    watch = pod.watch("Ordered", lambda c: c["status"]["agent"]["mode"] == "ephemeral")
    assert "podprof-agent cannot watch" in pod.event("AgentTooOld")

    pod.show_agents(pod.running)
    pod.hear(watch, cannotWatch=True)
    assert finding(pod.watch("Failed"), "AgentTooOld")["severity"] == "error"
    assert pod.agents() == ["podprof-agent-1"]


@pytest.mark.full
def test_a_watch_whose_agent_gave_way_says_so_and_still_tells_of_the_kill(controller):
    pod = Pod(controller, "leak", WATCHED, sidecar=False)
    pod.record()

    pod.show_agents({"terminated": {"exitCode": 137, "reason": "OOMKilled"}})
    assert "only a crash" in pod.event("WatchStopped") and pod.event("AgentGaveWay")
    pod.restart(137, "OOMKilled")

    ended = pod.watch("Succeeded")["status"]
    assert ended["exit"]["reason"] == "OOMKilled" and ended["partial"]


def test_deleting_the_pod_is_no_crash_and_a_deleted_watch_goes_and_stays_away(controller):
    deleted, kept = (Pod(controller, name, WATCHED) for name in ("deleted", "kept"))
    deleted.record()
    watch = kept.record()

    controller.server.request("DELETE", deleted.path)
    deleted.watch("Recording", lambda c: "podDeletedAt" in c["status"])
    end = {"exitCode": 143, "startedAt": deleted.started, "finishedAt": now()}
    deleted.show(containerStatuses=[container_status("main", {"terminated": end})])
    deleted.heed_stop()
    assert deleted.watch("Succeeded")["status"]["exit"] == {"code": 143, "reason": "Stopped"}

    controller.server.request("DELETE", f"{CAPTURES}/{watch['metadata']['name']}")
    kept.heed_stop()
    wait.until(lambda: not kept.captures(), "the watch to go")
    kept.annotate(keep="soon")
    kept.event("InvalidAnnotation")
    assert kept.captures() == []


@pytest.mark.full
def test_a_silent_agent_is_told_of_and_does_not_hold_up_a_deletion(controller):
    pod = Pod(controller, "silent", WATCHED)
    name = pod.record()["metadata"]["name"]

    wait.until(lambda: "WatchSilent" in codes(pod.captures()[0]), "the finding", 300, 1)
    assert phase(pod.captures()[0]) == "Recording" and pod.event("WatchSilent")

    controller.server.request("DELETE", f"{CAPTURES}/{name}")
    wait.until(lambda: not pod.captures(), "the watch to go", 90)


@pytest.mark.parametrize(
    ("spec", "refusal"),
    [
        ({"watch": "hangs"}, "spec.watch"),
        ({"watch": "true", "keep": "a week"}, "spec.keep"),
        ({"keep": "1h"}, "keep needs watch"),
        ({"from": "02:55"}, "spec.from"),
        ({"from": "2026-01-01T02:55:00"}, "spec.from"),
        ({"from": "2026-01-01T02:55:00Z", "to": "now"}, "spec.to"),
        ({"to": "2026-01-01T02:55:00Z"}, "to needs from"),
        ({"watch": "true", "dump": True}, "watch takes neither"),
    ],
)
def test_the_crd_refuses_a_bad_value_by_name(controller, spec, refusal):
    capture = {"apiVersion": OURS[6:], "kind": "Capture", "metadata": {"name": "bad"}}
    with pytest.raises(RuntimeError, match=refusal):
        controller.server.request("POST", CAPTURES, {**capture, "spec": {"podName": "p", **spec}})
