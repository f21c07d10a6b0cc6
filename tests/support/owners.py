"""Custom owners of two pods. No operator runs: the CRDs are bare, and support.operators makes
what the operators would."""

from collections.abc import Callable
from dataclasses import dataclass

VOLCANO = "batch.volcano.sh/v1alpha1"


def _kubeflow(field, *roles, version="v1"):
    replicas = 2 // len(roles)
    return (
        f"kubeflow.org/{version}",
        "training.kubeflow.org/job-name",
        lambda t: {field: {role: {"replicas": replicas, "template": t} for role in roles}},
    )


def _ray_cluster(template):
    workers = {"groupName": "gpu", "replicas": 1, "template": template}
    return {"headGroupSpec": {"template": template}, "workerGroupSpecs": [workers]}


KINDS = {
    "PyTorchJob": _kubeflow("pytorchReplicaSpecs", "Master", "Worker"),
    "XGBoostJob": _kubeflow("xgbReplicaSpecs", "Master", "Worker"),
    "TFJob": _kubeflow("tfReplicaSpecs", "Chief", "Worker"),
    "JAXJob": _kubeflow("jaxReplicaSpecs", "Worker"),
    "MPIJob": _kubeflow("mpiReplicaSpecs", "Launcher", "Worker", version="v2beta1"),
    "TrainJob": (
        "trainer.kubeflow.org/v1alpha1",
        "jobset.sigs.k8s.io/jobset-name",
        lambda t: {
            "podTemplateOverrides": [{"targetJobs": [{"name": "node"}], "metadata": t["metadata"]}]
        },
    ),
    "JobSet": (
        "jobset.x-k8s.io/v1alpha2",
        "jobset.sigs.k8s.io/jobset-name",
        lambda t: {
            "replicatedJobs": [{"name": "w", "replicas": 2, "template": {"spec": {"template": t}}}]
        },
    ),
    "RayJob": ("ray.io/v1", "ray.io/cluster", lambda t: {"rayClusterSpec": _ray_cluster(t)}),
    "RayCluster": ("ray.io/v1", "ray.io/cluster", _ray_cluster),
    "LeaderWorkerSet": (
        "leaderworkerset.x-k8s.io/v1",
        "leaderworkerset.sigs.k8s.io/name",
        lambda t: {"leaderWorkerTemplate": {"size": 2, "workerTemplate": t}},
    ),
}


def bare_crd(kind, api_version):
    group, version = api_version.split("/")
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{kind.lower()}s.{group}"},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": f"{kind.lower()}s"},
            "versions": [{"name": version, "served": True, "storage": True, "schema": schema}],
        },
    }


@dataclass
class Owner:
    kind: str
    api_version: str
    label: str  # which its operator puts on each pod, with the owner's name
    make_spec: Callable

    def named(self, name, template):
        manifest = {"apiVersion": self.api_version, "kind": self.kind, "metadata": {"name": name}}
        return {**manifest, "spec": self.make_spec(template)}


def install(cluster, kind):
    owner = Owner(kind, *KINDS[kind])
    crd = bare_crd(kind, owner.api_version)
    if not cluster.get("crd", crd["metadata"]["name"]):
        cluster.create(crd)
    cluster.wait("crd", crd["metadata"]["name"], "Established")
    return owner
