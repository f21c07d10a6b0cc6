"""An annotation in the wrong place gets a warning that says where it belongs."""

import copy

import pytest

from support import admitting, owners, specs, wait

CPU = {"podprof.dev/profile": "cpu"}
PLACES = {
    "Job": "spec.template",
    "CronJob": "spec.jobTemplate.spec.template",
    "Deployment": "spec.template",
    "StatefulSet": "spec.template",
    "DaemonSet": "spec.template",
    "ReplicaSet": "spec.template",
    "JobSet": "spec.replicatedJobs[].template.spec.template",
    "PyTorchJob": "spec.pytorchReplicaSpecs.ROLE.template",
    "XGBoostJob": "spec.xgbReplicaSpecs.ROLE.template",
    "TFJob": "spec.tfReplicaSpecs.ROLE.template",
    "JAXJob": "spec.jaxReplicaSpecs.ROLE.template",
    "MPIJob": "spec.mpiReplicaSpecs.ROLE.template",
    "TrainJob": "the pod template of its runtime or its runtimePatches, or in "
    "spec.podTemplateOverrides[]",
    "RayJob": "spec.rayClusterSpec.workerGroupSpecs[].template",
    "RayCluster": "spec.workerGroupSpecs[].template",
    "LeaderWorkerSet": "spec.leaderWorkerTemplate.workerTemplate",
}


def owner(kind, own=None, inner=None):
    """`own` is added to its metadata, and `inner` to that of its pods."""
    policy = "Never" if kind.endswith("Job") else "Always"
    template = {"spec": specs.pod("p", "i", restartPolicy=policy)["spec"]}
    template["metadata"] = copy.deepcopy(inner or {})
    template["metadata"].setdefault("labels", {})["app"] = "a"
    if kind in owners.KINDS:
        version, _, make_spec = owners.KINDS[kind]
        spec = make_spec(template)
    elif kind == "CronJob":
        version = "batch/v1"
        spec = {"schedule": "@daily", "jobTemplate": {"spec": {"template": template}}}
    elif kind == "Job":
        version, spec = "batch/v1", {"template": template}
    else:
        version, spec = "apps/v1", {"template": template, "selector": {"matchLabels": {"app": "a"}}}
    metadata = {"name": "o", **(own or {})}
    return {"apiVersion": version, "kind": kind, "metadata": metadata, "spec": spec}


def warnings(api, manifest):
    answer = api.create(manifest)
    assert answer.accepted, answer.object["message"]
    return answer.ours


@pytest.mark.parametrize("kind", PLACES)
def test_on_an_owner_itself_it_gets_a_warning_that_names_the_template(api, kind):
    place = f"no effect on the {kind} itself; put it in {PLACES[kind]}.metadata.annotations"

    for own, key in [
        ({"annotations": {"podprof.dev/duration": "1m", **CPU}}, "profile"),
        ({"annotations": {"podprof.dev/duration": "1m"}}, "duration"),
        ({"labels": CPU}, "profile"),
    ]:
        assert warnings(api, owner(kind, own)) == [f"podprof.dev/{key} has {place}"]
    assert warnings(api, owner(kind, {"annotations": CPU}, {"annotations": CPU})) == []


@pytest.mark.parametrize("kind", PLACES)
def test_a_mistake_in_a_template_is_told_once_to_whoever_applies_the_owner(api, kind):
    (wrong,) = warnings(api, owner(kind, inner={"annotations": {**CPU, "podprof.dev/delay": "x"}}))
    (label,) = warnings(api, owner(kind, inner={"labels": CPU}))

    assert wrong.startswith('podprof.dev/delay: "x" is not a duration')
    assert "move it from labels to annotations" in label


def test_of_thousands_of_templates_the_first_are_checked(api):
    job_set = owner("JobSet", inner={"annotations": {**CPU, "podprof.dev/delay": "x"}})
    job_set["spec"]["replicatedJobs"] *= 1000
    last = owner("JobSet", inner={"annotations": {**CPU, "podprof.dev/start": "x"}})
    job_set["spec"]["replicatedJobs"] += last["spec"]["replicatedJobs"]

    assert [warning.split(":")[0] for warning in warnings(api, job_set)] == ["podprof.dev/delay"]


def test_on_the_template_of_a_job_it_is_one_level_too_high(api):
    cron_job, job_set = owner("CronJob"), owner("JobSet")
    cron_job["spec"]["jobTemplate"]["metadata"] = {"annotations": CPU}
    job_set["spec"]["replicatedJobs"][0]["template"]["metadata"] = {"annotations": CPU}

    for manifest in (cron_job, job_set):
        (warning,) = warnings(api, manifest)
        assert f"put it in {PLACES[manifest['kind']]}.metadata" in warning


def test_a_train_job_has_two_more_places_for_annotations(api):
    for_job_set, patched = owner("TrainJob"), owner("TrainJob")
    for_job_set["spec"]["annotations"] = CPU
    pod = {"metadata": {"annotations": {**CPU, "podprof.dev/delay": "x"}}}
    job_set = {"replicatedJobs": [{"name": "node", "template": {"spec": {"template": pod}}}]}
    patch = {"manager": "me", "trainingRuntimeSpec": {"template": {"spec": job_set}}}
    patched["spec"] = {"runtimePatches": [patch]}

    assert "no effect on the JobSet itself" in warnings(api, for_job_set)[0]
    assert [warning.split(":")[0] for warning in warnings(api, patched)] == ["podprof.dev/delay"]


@pytest.mark.parametrize(
    "manifest, mistake, words",
    [
        (owner("Deployment", {"name": "kept"}), {"annotations": CPU}, "put it in spec.template"),
        (specs.pod("kept", "i"), {"labels": CPU}, "from labels to annotations"),
    ],
)
def test_kubectl_annotate_and_label_are_warned_too(api, manifest, mistake, words):
    assert api.create(manifest, dry_run=False).accepted
    answer = api.send("PATCH", api.path(manifest) + "/kept", {"metadata": mistake}, admitting.MERGE)

    assert answer.accepted and words in answer.ours[0]


def test_a_label_on_a_pod_gives_an_event_and_no_capture(api):
    assert api.create(specs.pod("labelled", "i", labels=CPU), "baseline", dry_run=False).accepted

    path = "/api/v1/namespaces/baseline/events?fieldSelector=involvedObject.name=labelled"
    event = wait.until(lambda: api.server.request("GET", path)["items"])[0]

    assert event["reason"] == "InvalidAnnotation" and "as a label" in event["message"]


def test_the_webhook_is_not_called_for_others_objects_or_for_copies(api):
    made = {"apiVersion": "v1", "kind": "Any", "name": "a", "uid": "u", "controller": True}
    copied = {"annotations": CPU, "ownerReferences": [made]}
    others = {"annotations": {"example.com/podprof": "cpu", "podprofiler": "on"}}
    unrelated = [owner(kind, own, own) for kind in PLACES for own in ({}, others)]
    unrelated += [owner("ReplicaSet", copied), owner("Job", copied), specs.pod("p", "i")]

    # Here a call that fails, or a condition that cannot be evaluated, refuses the object.
    with api.webhook_unreachable():
        assert [warnings(api, manifest) for manifest in unrelated] == [[]] * len(unrelated)


def test_the_chart_lets_an_object_in_when_the_webhook_cannot_be_reached(api):
    (webhook,) = admitting.chart_webhooks()

    with api.webhook_unreachable(webhook["failurePolicy"]):
        assert warnings(api, owner("Job", {"annotations": CPU})) == []
