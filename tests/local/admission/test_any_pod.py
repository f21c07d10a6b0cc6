"""What holds for every pod that the webhook sees, tried on seeded random ones."""

import collections
import copy
import json
import re

import pytest

from support import admitting, random_pods, specs
from support.admitting import TRUSTED
from support.random_pods import SHARED_PATH, TOKEN_PATH

NAMESPACES = (*admitting.LEVELS, TRUSTED)
HOOK = f"{SHARED_PATH}/bin/podprof-hook.so"
LAUNCHER = f"{SHARED_PATH}/bin/podprof-launch"
LAUNCH_IF_STAGED = '[ -x "$0" ] && exec "$0" -- "$@"; exec "$@"'


def added_capabilities(container):
    return set(container.get("securityContext", {}).get("capabilities", {}).get("add", []))


def check_added_container(container, namespace, is_nsys):
    """Nothing in it but the order comes from the pod."""
    security = container["securityContext"]
    assert container["image"] in (admitting.IMAGE, admitting.NSYS_IMAGE)
    assert not container.keys() & {"command", "args", "envFrom"}
    allowed = {"PERFMON", "SYS_PTRACE"} | (
        {"SYS_ADMIN", "SYS_NICE"} if namespace == TRUSTED else set()
    )
    assert added_capabilities(container) == (set() if is_nsys else allowed)
    assert not security["privileged"] and not security["allowPrivilegeEscalation"]
    assert security["runAsUser"] == 65532 and security["capabilities"]["drop"] == ["ALL"]
    assert {mount["mountPath"] for mount in container["volumeMounts"]} == {SHARED_PATH, TOKEN_PATH}
    for variable in container["env"]:
        assert variable["name"].startswith("PODPROF_") and "$" not in variable["value"]


def value_of(name, container):
    """A variable's, as the kubelet would work it out."""
    value = ""
    for variable in container.get("env", []):
        if variable["name"] == name:
            text = "(from a source)" if "valueFrom" in variable else variable.get("value", "")
            value = text.replace(f"$({name})", value)
    return value


def check_workload(before, after, namespace):
    """Under nsys it gains the launcher, the volume and, where the chart says so, capabilities."""
    gained = added_capabilities(after) - added_capabilities(before)
    assert gained <= ({"PERFMON", "SYS_ADMIN"} if namespace == TRUSTED else set())
    command, hooked = before.get("command"), None
    names = {variable["name"] for variable in before.get("env", [])}
    if command and command[0] == "/bin/sh":
        assert after["command"] == [command[0], "-c", LAUNCH_IF_STAGED, LAUNCHER, *command]
    else:
        hooked = "LD_PRELOAD" if "LD_PRELOAD" in names else "LD_AUDIT"
        assert after.get("command") == command
        assert value_of(hooked, after) == ":".join(filter(None, [value_of(hooked, before), HOOK]))
    assert after["volumeMounts"][:-1] == before.get("volumeMounts", [])
    loading = {hooked, *["GLIBC_TUNABLES"] * (hooked == "LD_AUDIT")}
    for variable in after["env"]:
        if variable not in before.get("env", []) and variable["name"] not in loading:
            assert variable["name"].startswith("PODPROF_") and "$" not in variable["value"]
    changing = {"command", "env", "volumeMounts", *(["securityContext"] if gained else [])}
    assert without(after, changing) == without(before, changing)


def without(fields, names):
    return {name: value for name, value in fields.items() if name not in names}


def check_order(agent, annotations):
    orders = [json.loads(v["value"]) for v in agent["env"] if v["name"] == "PODPROF_ORDER"]
    for order in orders:
        for name in ("profile", "process", "trigger", *["range"] * (order["profile"] == "nsys")):
            assert order.get(name) == annotations.get(f"podprof.dev/{name}")


def check_patch(before, after, annotations, namespace):
    is_nsys = annotations["podprof.dev/profile"] == "nsys"
    own = before.get("initContainers", [])
    added = after.get("initContainers", [])[len(own) :]
    if not added:
        assert after == before
        return "left alone"
    if not is_nsys and not before.get("shareProcessNamespace"):
        for container in after["containers"] + after["initContainers"][: len(own)]:
            assert container["env"].pop() == {"name": "TINI_SUBREAPER", "value": "1"}
            if not container["env"]:
                del container["env"]
    assert after["initContainers"][: len(own)] == own
    assert [volume["name"] for volume in after["volumes"][-2:]] == random_pods.OUR_VOLUMES
    assert after["volumes"][:-2] == before.get("volumes", [])
    for container in added:
        check_added_container(container, namespace, is_nsys)
    check_order(added[-1], annotations)
    pairs = zip(before["containers"], after["containers"], strict=True)
    changed = [(a, b) for a, b in pairs if a != b]
    assert len(changed) == is_nsys
    for pair in changed:
        check_workload(*pair, namespace)
    changing = {"initContainers", "volumes", "containers" if is_nsys else "shareProcessNamespace"}
    assert without(after, changing) == without(before, changing)
    return "nsys" if is_nsys else "sidecar"


def spec_of(answer):
    """Kubernetes names the volume of the pod's API token at random."""
    text = json.dumps(answer.object["spec"])
    return json.loads(re.sub(r"kube-api-access-\w+", "kube-api-access", text))


def try_pod(api, pod, annotations, namespace):
    original = api.create(pod, namespace)
    if not original.accepted:
        return "invalid"
    annotated = copy.deepcopy(pod)
    annotated["metadata"]["annotations"] |= annotations
    patched = api.create(annotated, namespace)
    assert patched.accepted, patched.object["message"]
    assert patched.object["status"]["qosClass"] == original.object["status"]["qosClass"]
    outcome = check_patch(spec_of(original), spec_of(patched), annotations, namespace)
    notes = [key for key in patched.object["metadata"]["annotations"] if key.endswith("-removed")]
    assert outcome == "left alone" or not notes
    return outcome


@pytest.mark.parametrize("namespace", NAMESPACES)
@pytest.mark.parametrize(
    "seeds",
    [range(100), pytest.param(range(100, 800), marks=pytest.mark.full)],
    ids=["few", "many"],
)
def test_a_patched_pod_is_accepted_keeps_its_class_and_gains_only_what_the_chart_grants(
    api, namespace, seeds
):
    outcomes, failures = collections.Counter(), []
    for seed in seeds:
        level = "privileged" if namespace == TRUSTED else namespace
        pod, annotations = random_pods.make(f"{namespace}/{seed}", level)
        try:
            outcomes[try_pod(api, pod, annotations, namespace)] += 1
        except AssertionError as failure:
            failures.append(f"seed {seed}: {failure}\n{json.dumps([pod, annotations])}")

    print(namespace, dict(outcomes))
    assert not failures, "\n\n".join(failures[:10])
    assert outcomes["invalid"] < len(seeds) / 2 and outcomes["nsys"] >= len(seeds) / 10
    assert (outcomes["sidecar"] > 0) == (namespace in ("privileged", TRUSTED))


@pytest.mark.parametrize("namespace", NAMESPACES)
def test_a_pod_prepared_for_torch_keeps_its_command_and_needs_no_privilege(api, namespace):
    outcomes = collections.Counter()
    for seed in range(60):
        level = "privileged" if namespace == TRUSTED else namespace
        pod, _ = random_pods.make(f"torch/{namespace}/{seed}", level)
        original = api.create(pod, namespace)
        pod["metadata"]["annotations"]["podprof.dev/profile"] = "torch"
        patched = api.create(pod, namespace)
        assert patched.accepted == original.accepted, patched.object
        if not original.accepted or spec_of(original) == spec_of(patched):
            continue
        before, after = spec_of(original), spec_of(patched)
        assert patched.object["status"]["qosClass"] == original.object["status"]["qosClass"]
        (agent,) = after["initContainers"][len(before.get("initContainers", [])) :]
        samples = bool(added_capabilities(agent))
        check_added_container(agent, namespace, not samples)
        assert after.get("shareProcessNamespace") == (
            samples or before.get("shareProcessNamespace")
        )
        hooks = 0
        for own, changed in zip(before["containers"], after["containers"], strict=True):
            assert without(changed, {"env", "volumeMounts"}) == without(
                own, {"env", "volumeMounts"}
            )
            for name in "LD_PRELOAD", "LD_AUDIT":
                assert value_of(name, changed).startswith(value_of(name, own))
                hooks += value_of(name, changed).endswith(f"{SHARED_PATH}/podprof-torch.so")
        assert hooks == 1
        outcomes[samples] += 1

    assert outcomes[False] > 5 and (outcomes[True] > 0) == (namespace in ("privileged", TRUSTED))


CLAIM = [{"name": "v", "persistentVolumeClaim": {"claimName": "c"}}]
HOST_PROCESS = {"securityContext": {"windowsOptions": {"hostProcess": True}}}
OLD_SECCOMP = "container.seccomp.security.alpha.kubernetes.io/"


def using_volume(key, **fields):
    return specs.pod("p", "i", container={key: [{"name": "v", **fields}]}, volumes=CLAIM)


@pytest.mark.parametrize(
    "profile, pod",
    [
        ("cpu", specs.pod("p", "i", container=HOST_PROCESS, hostNetwork=True)),
        ("cpu", specs.pod("p", "i", annotations={OLD_SECCOMP + "podprof-agent": "unconfined"})),
        ("nsys", specs.pod("p", "i", annotations={OLD_SECCOMP + "podprof-nsys": "unconfined"})),
        ("nsys", using_volume("volumeDevices", devicePath=SHARED_PATH)),
        ("nsys", using_volume("volumeMounts", mountPath=SHARED_PATH + "/bin")),
        ("nsys", using_volume("volumeMounts", mountPath="/run/", readOnly=True)),
    ],
)
def test_a_pod_that_a_sidecar_would_break_is_left_alone_and_told(api, profile, pod):
    pod["metadata"]["annotations"]["podprof.dev/profile"] = profile

    answer = api.create(pod)

    assert answer.accepted and "initContainers" not in answer.object["spec"]
    assert any(warning.startswith("podprof.dev/profile: ") for warning in answer.warnings)


def test_only_our_own_sidecar_gets_back_a_restart_policy_that_was_dropped(api):
    pod = api.create(specs.pod("p", "i", annotations={"profile": "cpu"})).object
    pod["metadata"] = {"name": "p", "annotations": pod["metadata"]["annotations"]}
    (agent,) = pod["spec"]["initContainers"]

    del agent["restartPolicy"]
    assert api.create(pod).object["spec"]["initContainers"][0]["restartPolicy"] == "Always"
    del agent["volumeMounts"]
    assert "restartPolicy" not in api.create(pod).object["spec"]["initContainers"][0]
