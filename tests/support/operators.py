"""The objects that each operator makes for an owner, with the labels, annotations, variables and
ownerReferences that its source writes. `create` stores an object and returns it with its UID."""

import copy
import json

from support.owners import VOLCANO

KUBEFLOW = "training.kubeflow.org/"
JOB_SET = "jobset.sigs.k8s.io/"
LWS = "leaderworkerset.sigs.k8s.io/"


def made_by(owner, api_version, kind, name, **fields):
    reference = {key: owner[key] for key in ("apiVersion", "kind")}
    reference.update(name=_name(owner), uid=owner["metadata"].get("uid"), controller=True)
    metadata = {"name": name, "ownerReferences": [reference]}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}


def _name(owner):
    return owner["metadata"]["name"]


def _pod(owner, name, template, labels, annotations=None, **variables):
    pod = made_by(owner, "v1", "Pod", name, spec=copy.deepcopy(template["spec"]))
    for field, added in (("labels", labels), ("annotations", annotations or {})):
        own = template.get("metadata", {}).get(field) or {}
        pod["metadata"][field] = {**own, **{key: str(value) for key, value in added.items()}}
    for container in pod["spec"]["containers"]:
        container.setdefault("env", []).extend(
            {"name": key, "value": str(value)} for key, value in variables.items()
        )
    return pod


def _job(owner, name, template, create, **spec):
    template = copy.deepcopy(template)
    template["spec"]["restartPolicy"] = "Never"
    return create(made_by(owner, "batch/v1", "Job", name, spec={**spec, "template": template}))


def _training_job(owner, _):
    (roles,) = [value for key, value in owner["spec"].items() if key.endswith("ReplicaSpecs")]
    kind, name = owner["kind"], _name(owner)
    hosts = {
        role.lower(): [f"{name}-{role.lower()}-{i}" for i in range(spec["replicas"])]
        for role, spec in roles.items()
    }
    for (role, names), spec in zip(hosts.items(), roles.values(), strict=True):
        for index, host in enumerate(names):
            labels = {
                KUBEFLOW + "operator-name": f"{kind.lower()}-controller",
                KUBEFLOW + "job-name": name,
                KUBEFLOW + "replica-type": role,
                KUBEFLOW + "replica-index": index,
            }
            variables = {}
            if kind == "TFJob":
                cluster = {key: value for key, value in hosts.items() if key != "evaluator"}
                task = {"type": role, "index": index}
                variables["TF_CONFIG"] = json.dumps({"cluster": cluster, "task": task})
            elif kind == "MPIJob":
                del labels[KUBEFLOW + "replica-index"]
                host = host.removesuffix("-0") if role == "launcher" else host
            elif "master" in hosts:
                variables["RANK"] = index + (role == "worker")
            yield _pod(owner, host, spec["template"], labels, **variables)


def _mpi_job(owner, create):
    name, roles = _name(owner), owner["spec"]["mpiReplicaSpecs"]
    common = {KUBEFLOW + "operator-name": "mpi-operator", KUBEFLOW + "job-name": name}
    template = roles["Launcher"]["template"]
    job = _job(owner, f"{name}-launcher", template, create)
    yield _pod(job, f"{name}-launcher", template, {**common, KUBEFLOW + "job-role": "launcher"})
    for index in range(roles["Worker"]["replicas"]):
        labels = {**common, KUBEFLOW + "job-role": "worker", KUBEFLOW + "replica-index": index}
        yield _pod(owner, f"{name}-worker-{index}", roles["Worker"]["template"], labels)


def _job_set(owner, create):
    jobs = [(r, i) for r in owner["spec"]["replicatedJobs"] for i in range(r["replicas"])]
    statuses = owner.get("status", {}).get("replicatedJobsStatus", [])
    complete = {status["name"] for status in statuses if status["succeeded"]}
    for global_index, (role, index) in enumerate(jobs):
        if any(needed["name"] not in complete for needed in role.get("dependsOn", [])):
            continue
        spec = role["template"]["spec"]
        job = _job(owner, f"{_name(owner)}-{role['name']}-{index}", spec["template"], create)
        for completion in range(spec.get("parallelism", 1)):
            labels = {
                JOB_SET + "jobset-name": _name(owner),
                JOB_SET + "replicatedjob-name": role["name"],
                JOB_SET + "replicatedjob-replicas": role["replicas"],
                JOB_SET + "global-replicas": len(jobs),
                JOB_SET + "restart-attempt": 0,
                JOB_SET + "job-index": index,
                JOB_SET + "job-global-index": global_index,
                "batch.kubernetes.io/job-completion-index": completion,
            }
            yield _pod(job, f"{_name(job)}-{completion}", spec["template"], labels, labels)


def _ray_cluster(owner, _):
    name, spec = _name(owner), owner["spec"]

    def labels(node_type, group):
        return {"ray.io/cluster": name, "ray.io/node-type": node_type, "ray.io/group": group}

    yield _pod(
        owner, f"{name}-head", spec["headGroupSpec"]["template"], labels("head", "headgroup")
    )
    for group in spec["workerGroupSpecs"]:
        count = 0 if group.get("suspend") else min(group["replicas"], group.get("maxReplicas", 99))
        for index in range(count):
            own = labels("worker", group["groupName"])
            yield _pod(owner, f"{name}-{group['groupName']}-{index}", group["template"], own)


def _leader_worker_set(owner, create):
    """The leaders are one StatefulSet, and each leader's pod owns that of its workers."""
    name, templates = _name(owner), owner["spec"]["leaderWorkerTemplate"]
    template, size = templates["workerTemplate"], templates["size"]

    def stateful_set(parent):
        selected = {"metadata": {"labels": {LWS + "name": name}}}
        selected["spec"] = {"containers": template["spec"]["containers"]}
        spec = {"selector": {"matchLabels": {LWS + "name": name}}, "template": selected}
        return create(made_by(parent, "apps/v1", "StatefulSet", _name(parent), spec=spec))

    def member(parent, ordinal, group, worker):
        labels = {
            LWS + "name": name,
            LWS + "template-revision-hash": "5d8f",
            LWS + "group-index": group,
            LWS + "worker-index": worker,
            "apps.kubernetes.io/pod-index": ordinal,
        }
        return _pod(parent, f"{_name(parent)}-{ordinal}", template, labels, {LWS + "size": size})

    leaders = stateful_set(owner)
    for group in range(owner["spec"].get("replicas", 1)):
        leader = member(leaders, group, group, 0)
        yield leader
        workers = stateful_set(leader)
        yield from (member(workers, index, group, index) for index in range(1, size))


def _volcano_job(owner, _):
    for task in owner["spec"]["tasks"]:
        for index in range(task["replicas"]):
            labels = {
                "volcano.sh/job-name": _name(owner),
                "volcano.sh/task-spec": task["name"],
                "volcano.sh/task-index": index,
            }
            has_plugin = "pytorch" in owner["spec"].get("plugins", {})
            variables = {"RANK": index + (task["name"] == "worker")} if has_plugin else {}
            name = f"{_name(owner)}-{task['name']}-{index}"
            yield _pod(owner, name, task["template"], labels, labels, **variables)


def pods_of(owner, create):
    """Yields each pod for the caller to store. If it sets the pod's UID, a pod can own more."""
    by_version = {VOLCANO: _volcano_job, "kubeflow.org/v2beta1": _mpi_job}
    by_kind = {
        "JobSet": _job_set,
        "RayCluster": _ray_cluster,
        "LeaderWorkerSet": _leader_worker_set,
    }
    make = by_version.get(owner["apiVersion"]) or by_kind.get(owner["kind"], _training_job)
    return make(owner, create)
