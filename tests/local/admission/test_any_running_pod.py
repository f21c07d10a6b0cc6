"""The ephemeral agent that the controller adds to seeded random pods, which only seem to run."""

import collections
import json
import re

import pytest

from support import admitting, random_pods, specs, wait
from support.admitting import TRUSTED
from support.local_controller import OURS


def start(api, namespace, seed):
    """Returns the pod's name, if it is valid. Its Capture has the same."""
    level = "privileged" if namespace == TRUSTED else namespace
    pod, annotations = random_pods.make(f"running/{namespace}/{seed}", level)
    name = pod["metadata"]["name"] = pod["spec"]["nodeName"] = f"{namespace}-{seed}"
    pod["spec"].pop("schedulingGates", None)
    if not api.create(pod, namespace, dry_run=False).accepted:
        return None
    running = {"state": {"running": {"startedAt": "2020-01-01T00:00:00Z"}}}
    statuses = []
    for container in pod["spec"]["containers"]:
        user = container.get("securityContext", {}).get("runAsUser")
        user = pod["spec"]["securityContext"].get("runAsUser", 0) if user is None else user
        reported = {} if "os" in pod["spec"] else {"user": {"linux": {"uid": user, "gid": 0}}}
        statuses.append({"name": container["name"], **running, **reported})
    status = {"status": {"phase": "Running", "containerStatuses": statuses}}
    api.server.request(
        "PATCH", f"{api.path(pod, namespace)}/{name}/status", status, admitting.MERGE
    )
    texts = {key: annotations.get(f"podprof.dev/{key}") for key in ("process", "range", "trigger")}
    texts = {key: text for key, text in texts.items() if text}
    capture = specs.resource("Capture", name, podName=name, **texts)
    assert api.create(capture, namespace, dry_run=False).accepted
    return name


def settle(api, namespace, name):
    """Returns the pod's spec, and the finding if its Capture failed."""

    def look():
        capture = api.server.request("GET", f"{OURS}/namespaces/{namespace}/captures/{name}")
        pod = api.server.request("GET", f"/api/v1/namespaces/{namespace}/pods/{name}")
        if capture.get("status", {}).get("phase") == "Failed":
            return pod["spec"], capture["status"]["findings"][0]
        return "ephemeralContainers" in pod["spec"] and (pod["spec"], None)

    return wait.until(look, f"an agent in {name}", timeout=120)


def check_agent(spec, namespace):
    (agent,) = spec["ephemeralContainers"]
    (target,) = [c for c in spec["containers"] if c["name"] == agent["targetContainerName"]]
    security = agent["securityContext"]
    added = set(security.get("capabilities", {}).get("add", []))
    granted = {"PERFMON", "SYS_PTRACE"} | (
        {"SYS_ADMIN", "SYS_NICE"} if namespace == TRUSTED else set()
    )
    if namespace in ("baseline", "restricted"):
        granted = set(target.get("securityContext", {}).get("capabilities", {}).get("add", []))
    assert added <= granted
    assert agent["image"] == admitting.IMAGE
    assert not agent.keys() & {"command", "args", "envFrom", "volumeMounts"}
    assert not security["privileged"] and not security["allowPrivilegeEscalation"]
    for variable in agent["env"]:
        assert variable["name"].startswith("PODPROF_") and "$" not in variable["value"]


@pytest.mark.parametrize(
    "seeds", [range(4), pytest.param(range(4, 54), marks=pytest.mark.full)], ids=["few", "many"]
)
def test_an_agent_is_accepted_and_has_only_what_the_chart_grants(api, seeds):
    namespaces = (*admitting.LEVELS, TRUSTED)
    started = [(space, start(api, space, seed)) for space in namespaces for seed in seeds]
    outcomes, failures = collections.Counter(), []
    for namespace, name in started:
        if not name:
            continue
        spec, finding = settle(api, namespace, name)
        outcomes[finding["code"] if finding else "agent"] += 1
        if not finding:
            check_agent(spec, namespace)
        elif finding["code"] == "NoMemoryRoom":
            # No kubelet runs here, so only a limit below an agent's needs can be the cause.
            assert int(re.search(r"at most (\d+) MiB", finding["message"])[1]) < 48
        elif "Windows" not in finding["message"]:
            failures.append(f"{name}: {finding['message']}\n{json.dumps(spec)}")

    print(dict(outcomes))
    assert not failures, "\n\n".join(failures[:10])
    assert outcomes["agent"] > len(started) / 2
