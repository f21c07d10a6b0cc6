"""Each kind of workload, with the real webhook and controller, and pods as its operator's."""

import contextlib
import itertools
import subprocess
from dataclasses import dataclass

import pytest
import yaml

from support import admitting, operators, owners, specs, wait
from support.local_controller import OURS
from support.paths import ROOT

CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
NUMBERS = itertools.count()


def replicas(field, **roles):
    return lambda t: {field: {role: {"replicas": n, "template": t} for role, n in roles.items()}}


def jobs(*roles):
    """Each is a name, the number of Jobs, the pods of each, and those that must be complete."""
    return lambda t: {
        "replicatedJobs": [
            {
                "name": name,
                "replicas": count,
                "dependsOn": [{"name": other, "status": "Complete"} for other in after],
                "template": {"spec": {"parallelism": size, "completions": size, "template": t}},
            }
            for name, count, size, *after in roles
        ]
    }


def tasks(plugins=None, **roles):
    return lambda t: {
        "plugins": plugins or {},
        "tasks": [{"name": name, "replicas": n, "template": t} for name, n in roles.items()],
    }


def ray(template):
    groups = [
        {"groupName": "capped", "replicas": 5, "maxReplicas": 1},
        {"groupName": "off", "replicas": 2, "minReplicas": 1, "suspend": True},
    ]
    return {
        "headGroupSpec": {"template": template},
        "workerGroupSpecs": [{**group, "template": template} for group in groups],
    }


def two_groups(template):
    return {"replicas": 2, "leaderWorkerTemplate": {"size": 2, "workerTemplate": template}}


@dataclass
class Case:
    kind: str
    make_spec: object
    numbered: str  # the pods in the order of their indexes, without the owner's name
    others: str = ""
    api_version: str = ""

    @property
    def pods(self):
        return sorted(f"{self.numbered} {self.others}".split())


MASTER_FIRST = "master-0 worker-0 worker-1"
MPI = replicas("mpiReplicaSpecs", Launcher=1, Worker=2)
TF = replicas("tfReplicaSpecs", Evaluator=1, PS=1, Worker=2, Chief=1)
CASES = {
    "pytorch": Case(
        "PyTorchJob", replicas("pytorchReplicaSpecs", Worker=2, Master=1), MASTER_FIRST
    ),
    "elastic": Case("PyTorchJob", replicas("pytorchReplicaSpecs", Worker=2), "worker-0 worker-1"),
    "xgboost": Case("XGBoostJob", replicas("xgbReplicaSpecs", Master=1, Worker=2), MASTER_FIRST),
    "tf": Case("TFJob", TF, "chief-0 worker-0 worker-1 ps-0 evaluator-0"),
    "jax": Case("JAXJob", replicas("jaxReplicaSpecs", Worker=2), "worker-0 worker-1"),
    "mpi": Case("MPIJob", MPI, "worker-0 worker-1", "launcher"),
    "mpi-v1": Case("MPIJob", MPI, "worker-0 worker-1", "launcher", "kubeflow.org/v1"),
    "leader": Case("JobSet", jobs(("l", 1, 1), ("w", 1, 2)), "l-0-0 w-0-0 w-0-1"),
    "slices": Case("JobSet", jobs(("w", 2, 2)), "w-0-0 w-0-1 w-1-0 w-1-1"),
    "stages": Case("JobSet", jobs(("a", 2, 1), ("b", 1, 2, "a")), "a-0-0 a-1-0"),
    "ray": Case("RayCluster", ray, "", "head capped-0"),
    "lws": Case("LeaderWorkerSet", two_groups, "0 0-1 1 1-1"),
    "volcano": Case("Job", tasks(ps=2, worker=1), "ps-0 ps-1 worker-0", "", owners.VOLCANO),
    "volcano-torch": Case(
        "Job", tasks({"pytorch": []}, worker=2, master=1), MASTER_FIRST, "", owners.VOLCANO
    ),
}
NUMBERED = [name for name, case in CASES.items() if case.numbered]


def cases(names, quick):
    return [pytest.param(n, marks=[] if n in quick.split() else [pytest.mark.full]) for n in names]


def template(**options):
    annotations = {f"podprof.dev/{key}": value for key, value in options.items()}
    return {"metadata": {"annotations": annotations}, "spec": specs.pod("p", "i")["spec"]}


class Team:
    """A namespace, in which every owner is called "o"."""

    def __init__(self, api):
        self.api, self.name = api, f"kinds-{next(NUMBERS)}"
        api.server.request("POST", "/api/v1/namespaces", {"metadata": {"name": self.name}})
        self.create({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "default"}})

    def create(self, manifest):
        answer = self.api.create(manifest, self.name, dry_run=False)
        assert answer.accepted, answer.object["message"]
        self.warnings = answer.ours
        return answer.object

    def patch(self, made, change, subresource=""):
        path = f"{self.api.path(made, self.name)}/{made['metadata']['name']}{subresource}"
        return self.api.server.request("PATCH", path, change, admitting.MERGE)

    def owner(self, kind, spec, api_version=""):
        manifest = {"apiVersion": api_version or owners.KINDS[kind][0], "kind": kind}
        return self.create({**manifest, "metadata": {"name": "o"}, "spec": spec})

    def run(self, pod):
        pod["spec"]["nodeName"] = pod["metadata"]["name"] + self.name
        made = self.create(pod)
        pod["metadata"]["uid"] = made["metadata"]["uid"]
        state = {"running": {"startedAt": made["metadata"]["creationTimestamp"]}}
        running = {"state": state, "image": "i", "imageID": "i", "ready": True, "restartCount": 0}
        status = {"phase": "Running", "startTime": state["running"]["startedAt"]}
        status["containerStatuses"] = [{**running, "name": made["spec"]["containers"][0]["name"]}]
        return self.patch(made, {"status": status}, "/status")

    def operate(self, owner):
        return [self.run(pod) for pod in operators.pods_of(owner, self.create)]

    def start(self, case, **options):
        owner = self.owner(case.kind, case.make_spec(template(**options)), case.api_version)
        self.operate(owner)
        return owner

    def list(self, plural):
        return self.api.server.request("GET", f"{OURS}/namespaces/{self.name}/{plural}")["items"]

    def ask(self, owner, name="s", **options):
        reference = {"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": "o"}
        self.create(specs.resource("CaptureSet", name, workloadRef=reference, template=options))

    def status(self, name, field):
        path = f"{OURS}/namespaces/{self.name}/capturesets/{name}"
        return self.api.server.request("GET", path).get("status", {}).get(field)

    def members(self, name="s"):
        members = wait.until(lambda: self.status(name, "members"), "the set to gather", 20)
        assert self.status(name, "missingPods") == 0
        return sorted(member["pod"].removeprefix("o-") for member in members)

    def findings(self, name="s"):
        return [f["message"] for f in wait.until(lambda: self.status(name, "findings"))]

    def targets(self):
        """Of the set's pods, by their names."""

        def described():
            found = {c["spec"]["podName"]: c.get("status", {}) for c in self.list("captures")}
            targets = {pod[2:]: status.get("target") for pod, status in found.items()}
            return len(targets) == len(self.members()) and all(targets.values()) and targets

        return wait.until(described, "the Captures' targets", 20)

    def sets(self, count):
        wait.until(lambda: len(self.list("capturesets")) >= count, "the sets", 20)
        return sorted(self.members(s["metadata"]["name"]) for s in self.list("capturesets"))


@pytest.fixture(scope="module")
def more_kinds(api):
    api.server.request("POST", CRDS, owners.bare_crd("Job", owners.VOLCANO))
    (version,) = owners.bare_crd("MPIJob", "kubeflow.org/v1")["spec"]["versions"]
    older = [{"op": "add", "path": "/spec/versions/-", "value": {**version, "storage": False}}]
    api.server.request(
        "PATCH", f"{CRDS}/mpijobs.kubeflow.org", older, "application/json-patch+json"
    )

    def are_served():
        with contextlib.suppress(RuntimeError):
            paths = (f"/apis/{owners.VOLCANO}/jobs", "/apis/kubeflow.org/v1/mpijobs")
            return [api.server.request("GET", path) for path in paths]

    wait.until(are_served)


@pytest.fixture
def team(api, more_kinds):
    team = Team(api)
    yield team
    for plural in ("capturesets", "captures"):
        api.server.request("DELETE", f"{OURS}/namespaces/{team.name}/{plural}")


@pytest.mark.parametrize("name", cases(CASES, quick="tf mpi slices ray volcano"))
def test_a_set_waits_for_just_the_pods_that_come_and_each_index_is_one_pod(team, name):
    case = CASES[name]
    owner = team.start(case)
    team.ask(owner)
    for index, _ in enumerate(case.numbered.split()):
        team.ask(owner, f"s{index}", pods=str(index))

    assert team.members() == case.pods
    for index, pod in enumerate(case.numbered.split()):
        assert team.members(f"s{index}") == [pod]


@pytest.mark.parametrize("name", cases(CASES, quick="lws stages"))
def test_annotated_pods_make_one_set_for_each_job(team, name):
    team.start(CASES[name], profile="cpu")

    wanted = [["0", "0-1"], ["1", "1-1"]] if name == "lws" else [CASES[name].pods]
    assert team.sets(len(wanted)) == wanted


@pytest.mark.parametrize(
    "name", cases([n for n in NUMBERED if n != "volcano"], quick="pytorch leader")
)
def test_the_annotation_for_pod_0_selects_one_pod(team, name):
    case = CASES[name]
    spec = case.make_spec(template(profile="cpu", pods="0", inject="sidecar"))
    owner = team.owner(case.kind, spec, case.api_version)
    assert team.warnings == []

    # The note is there also where the sidecar was withheld.
    pods = [pod["metadata"] for pod in team.operate(owner)]
    chosen = [pod["name"] for pod in pods if "podprof.dev/admission" in pod["annotations"]]
    assert chosen == [f"o-{case.numbered.split()[0]}"]


@pytest.mark.parametrize("name, pods", [("slices", "1"), ("volcano", "0")])
def test_an_owner_is_warned_if_its_pods_do_not_show_the_ranks_asked_for(team, name, pods):
    case = CASES[name]
    team.owner(case.kind, case.make_spec(template(profile="cpu", pods=pods)), case.api_version)

    (warning,) = team.warnings
    assert warning.endswith("to choose by rank, use a CaptureSet")


def test_an_owner_is_warned_if_the_index_is_another_templates(team):
    roles = {"Master": template(), "Worker": template(profile="cpu", pods="0")}
    team.owner("PyTorchJob", {"pytorchReplicaSpecs": {r: {"template": roles[r]} for r in roles}})

    (warning,) = team.warnings
    assert "selects no pod" in warning and warning.endswith("start at 1")


def test_an_annotation_on_a_volcano_job_is_pointed_to_its_tasks(team):
    manifest = {"apiVersion": owners.VOLCANO, "kind": "Job", "spec": tasks(w=1)(template())}
    team.create({**manifest, "metadata": {"name": "o", **template(profile="cpu")["metadata"]}})

    assert "put it in spec.tasks[].template.metadata.annotations" in team.warnings[0]


def test_owners_of_one_name_keep_their_pods_apart(team):
    volcano, jax = team.start(CASES["volcano-torch"]), CASES["jax"]
    pod = {"spec": {**template()["spec"], "restartPolicy": "Never"}}
    batch = team.owner("Job", {"template": pod, "suspend": True}, "batch/v1")
    chief = team.owner("TFJob", replicas("tfReplicaSpecs", Chief=1)(template()))
    team.operate(chief)
    team.operate(team.owner(jax.kind, replicas("jaxReplicaSpecs", PS=1)(template())))
    for name, owner in (("volcano", volcano), ("batch", batch), ("tf", chief)):
        team.ask(owner, name)

    assert team.members("volcano") == MASTER_FIRST.split()
    assert team.members("tf") == ["chief-0"]
    assert "suspended" in team.findings("batch")[0]


def start_train_job(team, train_job, **options):
    spec = jobs(("dataset-initializer", 1, 1), ("node", 1, 2, "dataset-initializer"))
    status = {"replicatedJobsStatus": [{"name": "dataset-initializer", "succeeded": 1}]}
    spec = spec(template(**options))
    spec["replicatedJobs"][0]["template"]["spec"]["template"] = template()
    version = owners.KINDS["JobSet"][0]
    team.operate(
        team.create(operators.made_by(train_job, version, "JobSet", "o", spec=spec, status=status))
    )


def start_ray_job(team, ray_job):
    spec = ray_job["spec"]["rayClusterSpec"]
    team.operate(
        team.create(operators.made_by(ray_job, "ray.io/v1", "RayCluster", "o-x", spec=spec))
    )
    team.patch(ray_job, {"status": {"rayClusterName": "o-x"}})


def test_a_train_job_is_followed_to_the_running_stage_of_its_job_set(team):
    train_job = team.owner("TrainJob", {"suspend": True})
    team.ask(train_job)
    team.ask(train_job, "first", pods="0")
    assert "suspended" in team.findings()[0]

    team.patch(train_job, {"spec": {"suspend": False}})
    start_train_job(team, train_job)

    assert team.members() == ["node-0-0", "node-0-1"]
    assert team.members("first") == ["node-0-0"]


def test_a_train_jobs_nodes_are_numbered_from_0_in_annotations_too(team):
    start_train_job(team, team.owner("TrainJob", {}), profile="cpu", pods="0-1")

    assert team.sets(1) == [["node-0-0", "node-0-1"]]


def test_a_ray_job_is_followed_to_its_cluster(team):
    ray_job = team.owner("RayJob", {"rayClusterSpec": ray(template())})
    team.ask(ray_job)
    start_ray_job(team, ray_job)

    assert team.members() == ["x-capped-0", "x-head"]


@pytest.mark.parametrize(
    "kind, version, status",
    [
        ("RayJob", "", {"jobDeploymentStatus": "Failed"}),
        ("TrainJob", "", {"conditions": [{"type": "Complete", "status": "True"}]}),
        ("Job", owners.VOLCANO, {"state": {"phase": "Terminated"}}),
    ],
)
def test_a_set_does_not_wait_for_an_owner_that_has_ended(team, kind, version, status):
    team.ask(team.patch(team.owner(kind, {}, version), {"status": status}))

    assert f"{kind} o has ended" in team.findings()[0]


@pytest.mark.parametrize("name", cases(NUMBERED, quick="slices"))
def test_each_pod_has_its_rank_and_the_workloads_name(team, name):
    case = CASES[name]
    team.ask(team.start(case))
    targets = team.targets()

    ranks = [0, 1, 0, 1] if name == "lws" else list(range(len(case.numbered.split())))
    assert [targets[pod]["rank"] for pod in case.numbered.split()] == ranks
    assert not any("rank" in targets[pod] for pod in case.others.split())
    assert {target["workload"] for target in targets.values()} == {"o"}


def chain(target):
    return [f"{owner['kind']}/{owner['name']}" for owner in target["owners"]]


def test_a_train_jobs_pod_names_its_owners(team):
    train_job = team.owner("TrainJob", {})
    start_train_job(team, train_job)
    team.ask(train_job)
    target = team.targets()["node-0-1"]

    assert (chain(target), target["rank"]) == (["Job/o-node-0", "JobSet/o", "TrainJob/o"], 1)
    assert target["owners"][-1]["apiVersion"] == train_job["apiVersion"]


def test_a_ray_jobs_reports_keep_the_clusters_name(team):
    ray_job = team.owner("RayJob", {"rayClusterSpec": ray(template())})
    start_ray_job(team, ray_job)
    team.ask(ray_job)
    target = team.targets()["x-head"]

    assert (chain(target), target["workload"]) == (["RayCluster/o-x", "RayJob/o"], "o-x")


def test_owners_are_followed_through_a_leaders_pod(team):
    team.ask(team.start(CASES["lws"]))

    wanted = ["StatefulSet/o-1", "Pod/o-1", "StatefulSet/o", "LeaderWorkerSet/o"]
    assert chain(team.targets()["1-1"]) == wanted


def test_a_cron_job_is_followed_to_its_active_job(team):
    spec = {"template": {"spec": {**template()["spec"], "restartPolicy": "Never"}}}
    cron_job = team.owner(
        "CronJob", {"schedule": "@daily", "jobTemplate": {"spec": spec}}, "batch/v1"
    )
    job = team.create(operators.made_by(cron_job, "batch/v1", "Job", "o-29", spec=spec))
    pod = operators.made_by(job, "v1", "Pod", "o-29-x", spec=spec["template"]["spec"])
    pod["metadata"]["labels"] = job["spec"]["template"]["metadata"]["labels"]
    team.run(pod)
    team.patch(cron_job, {"status": {"active": [{"name": "o-29"}]}}, "/status")
    team.ask(cron_job)
    target = team.targets()["29-x"]

    assert (chain(target), target["workload"]) == (["Job/o-29", "CronJob/o"], "o-29")


def test_the_chart_lets_the_controller_read_every_kind():
    render = ["helm", "template", "podprof", ROOT / "helm/podprof", "--kube-version=1.34.0"]
    only = "--show-only=templates/rbac-workloads.yaml"
    role, _ = yaml.safe_load_all(subprocess.check_output([*render, only]))
    allowed = {(g, r) for x in role["rules"] for g in x["apiGroups"] for r in x["resources"]}

    kinds = [(kind, row[0]) for kind, row in owners.KINDS.items()] + [("Job", owners.VOLCANO)]
    assert {(version.split("/")[0], f"{kind.lower()}s") for kind, version in kinds} <= allowed


def test_the_chart_keeps_aks_from_rewriting_the_webhook():
    render = ["helm", "template", "podprof", ROOT / "helm/podprof", "--kube-version=1.34.0"]
    rendered = subprocess.check_output([*render, "--show-only=templates/webhook.yaml"])

    annotations = yaml.safe_load(rendered)["metadata"]["annotations"]
    assert annotations == {"admissions.enforcer/disabled": "true"}


def limits(resource, amount=1):
    return {"resources": {"limits": {resource: amount}}}


LINKERD = {"linkerd.io/proxy-version": "edge-25.8.1"}
CLAIM = {"resources": {"claims": [{"name": "device"}]}}


@pytest.mark.parametrize(
    "notes, containers",
    [
        (LINKERD, {"linkerd-proxy": {}, "chosen": {}}),
        (LINKERD, {"linkerd-proxy": limits("intel.com/sriov"), "chosen": {}}),
        ({"sidecar.istio.io/status": "{}"}, {"istio-proxy": {}, "chosen": {}, "logs": {}}),
        (LINKERD, {"chosen-proxy": {}, "logs": {}}),
        ({}, {"logs": {}, "chosen": CLAIM}),
        ({}, {"logs": {}, "chosen": limits("google.com/tpu")}),
        ({}, {"logs": {}, "chosen": limits("aws.amazon.com/neuron")}),
        ({}, {"logs": limits("habana.ai/gaudi", 0), "chosen": limits("habana.ai/gaudi")}),
        ({}, {"rdma": limits("rdma/hca"), "chosen": limits("nvidia.com/gpu")}),
        ({"kubectl.kubernetes.io/default-container": "chosen"}, {"a": CLAIM, "chosen": CLAIM}),
    ],
)
def test_the_container_with_the_accelerator_is_chosen_and_never_a_mesh_proxy(
    team, notes, containers
):
    pod = specs.pod("p", "i", annotations={"profile": "cpu"})
    pod["metadata"]["annotations"].update(notes)
    pod["spec"]["containers"] = [{"name": n, "image": "i", **c} for n, c in containers.items()]
    pod["spec"]["resourceClaims"] = [{"name": "device", "resourceClaimTemplateName": "gpu"}]
    team.create(pod)

    (capture,) = wait.until(lambda: team.list("captures"))
    assert capture["spec"]["container"].startswith("chosen")
