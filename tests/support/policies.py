"""What a namespace's policies can hold against a pod.

The `like_` functions imitate what a platform refuses, and its words, with a
ValidatingAdmissionPolicy. Unlike the platforms, they change nothing in a pod.
"""

import contextlib

from support import specs, wait
from support.api_socket import ApiError

UID_RANGE = range(1000620000, 1000630000)
PROBE = "policy-probe"
CONTAINER_LISTS = ("containers", "initContainers", "ephemeralContainers")
VARIABLES = {
    "containers": " + ".join(f"object.spec.?{key}.orValue([])" for key in CONTAINER_LISTS),
    "added": "variables.containers.map(c, c.?securityContext.?capabilities.?add.orValue([]))",
}


def _manifest(kind, name, spec, api="v1"):
    return {"apiVersion": api, "kind": kind, "metadata": {"name": name}, "spec": spec}


def limit_range(name="limits", type="Container", **limits):
    """Such as limit_range(min={"cpu": "100m"}, maxLimitRequestRatio={"cpu": "2"})."""
    return _manifest("LimitRange", name, {"limits": [{"type": type, **limits}]})


def narrow_limit_range():
    """CPU from 100m to 400m, with a limit of at most twice the request."""
    return limit_range(min={"cpu": "100m"}, max={"cpu": "400m"}, maxLimitRequestRatio={"cpu": "2"})


def quota(hard, name="quota"):
    """Such as quota({"requests.cpu": "100m"}). It admits no pod until it has a status."""
    return _manifest("ResourceQuota", name, {"hard": hard})


def quota_for(resources):
    """Room for one container with these `resources`, and no more."""
    return quota(
        {f"{side}.{name}": size for side in resources for name, size in resources[side].items()}
    )


def like_scc(cluster, namespace):
    """OpenShift's restricted-v2: a UID of the namespace's range, and no added capability."""
    annotations = {"openshift.io/sa.scc.uid-range": f"{UID_RANGE[0]}/{len(UID_RANGE)}"}
    cluster.patch("namespace", namespace, {"metadata": {"annotations": annotations}})
    first, last = UID_RANGE[0], UID_RANGE[-1]

    def in_range(owner):
        user = f"{owner}.?securityContext.?runAsUser.orValue({first})"
        return f"{user} >= {first} && {user} <= {last}"

    words = "unable to validate against any security context constraint: [provider restricted-v2: "
    rules = {
        f"{in_range('object.spec')} && variables.containers.all(c, {in_range('c')})": (
            f"{words}.runAsUser: Invalid value: must be in the ranges: [{first}, {last}]]"
        ),
        "variables.added.all(names, size(names) == 0)": (
            f"{words}.capabilities.add: Invalid value: capability may not be added]"
        ),
    }
    return _enforced(cluster, namespace, "scc", rules, "Forbidden")


def like_autopilot(cluster, namespace):
    """GKE Autopilot: SYS_PTRACE may be added, but not PERFMON or SYS_ADMIN."""
    rules = {
        f"variables.added.all(names, !('{name}' in names))": (
            "GKE Warden rejected the request because it violates one or more constraints. "
            'Violations details: {"[denied by autogke-default-linux-capabilities]":'
            f"[\"linux capability '{name}' on container not allowed\"]}}"
        )
        for name in ("PERFMON", "SYS_ADMIN")
    }
    return _enforced(cluster, namespace, "autopilot", rules, "Invalid")


def like_kyverno(cluster, namespace):
    """Kyverno, where Pod Security is off: no added capability, and no shared PID namespace."""
    labels = {"pod-security.kubernetes.io/enforce": "privileged"}
    cluster.patch("namespace", namespace, {"metadata": {"labels": labels}})
    words = "resource Pod was blocked due to the following policies: "
    rules = {
        "variables.added.all(names, size(names) == 0)": (
            f"{words}disallow-capabilities: 'validation error: No capability may be added.'"
        ),
        "!object.spec.?shareProcessNamespace.orValue(false)": (
            f"{words}disallow-shared-pids: 'validation error: Containers may not share processes.'"
        ),
    }
    return _enforced(cluster, namespace, "kyverno", rules, "Invalid")


def _is_in_force(cluster, namespace, name):
    """Asks with a pod that other policies are likely to let through."""
    size = {"cpu": "100m", "memory": "64Mi"}
    main = {"securityContext": specs.RESTRICTED, "resources": {"requests": size, "limits": size}}
    path = cluster.api.path("pod", namespace=namespace, dryRun="All")
    try:
        cluster.api.call("POST", path, specs.pod(PROBE, "none", container=main))
    except ApiError as error:
        return f"'{name}'" in str(error)
    return False


@contextlib.contextmanager
def _enforced(cluster, namespace, platform, rules, reason):
    """`rules` maps what must hold, in CEL, to the words of the refusal."""
    name, api = f"like-{platform}-{namespace}", "admissionregistration.k8s.io/v1"
    rules = {f"object.metadata.name != '{PROBE}'": "the policy is in force", **rules}
    requests = [
        {"apiGroups": [""], "apiVersions": ["v1"], "operations": [verb], "resources": [resource]}
        for verb, resource in (("CREATE", "pods"), ("UPDATE", "pods/ephemeralcontainers"))
    ]
    here = {"matchLabels": {"kubernetes.io/metadata.name": namespace}}
    policy = {
        "matchConstraints": {"resourceRules": requests, "namespaceSelector": here},
        "variables": [{"name": key, "expression": text} for key, text in VARIABLES.items()],
        "validations": [
            {"expression": rule, "message": words, "reason": reason}
            for rule, words in rules.items()
        ],
    }
    binding = {"policyName": name, "validationActions": ["Deny"]}
    with contextlib.ExitStack() as stack:
        for kind, spec in (("Policy", policy), ("PolicyBinding", binding)):
            cluster.create(_manifest(f"ValidatingAdmission{kind}", name, spec, api))
            stack.callback(cluster.delete, f"ValidatingAdmission{kind}", name)
        wait.until(lambda: _is_in_force(cluster, namespace, name), f"the policy {name}")
        yield
