#include "api/workload.h"

#include "api/annotations.h"
#include "api/selector.h"
#include "base/text.h"

#include <string.h>
#include <sys/param.h>

/* Far more than a CaptureSet takes. It bounds the counting of a hostile spec. */
#define MAX_GROUP_SIZE 100000

static int64_t count_or_one(const json_t *parent, const char *key)
{
    return json_at(parent, key) ? MAX(0, MIN(json_integer_at(parent, key), MAX_GROUP_SIZE)) : 1;
}

static void add_group(json_t *groups, json_t *template, int64_t first, int64_t size, int64_t copies)
{
    json_array_append_new(groups, json_pack("{sO? sI sI sI}", "template", template, "first",
                                            (json_int_t)first, "size", (json_int_t)size, "copies",
                                            (json_int_t)copies));
}

static void add_job(const json_t *spec, int64_t succeeded, int64_t copies, json_t *groups)
{
    int64_t size = count_or_one(spec, "parallelism");
    if (json_at(spec, "completions"))
        size = MIN(size, json_integer_at(spec, "completions") - succeeded);
    add_group(groups, json_at(spec, "template"), 0, size, copies);
}

static void list_job(const json_t *spec, const json_t *status, json_t *groups)
{
    /* Until the last pods of a long queue, those that succeeded are made up for by new ones. */
    bool in_one_go = json_integer_at(spec, "completions") <= count_or_one(spec, "parallelism");
    add_job(spec, in_one_go ? 0 : json_integer_at(status, "succeeded"), 1, groups);
}

static void list_replicas(const json_t *spec, const json_t *status, json_t *groups)
{
    (void)status;
    add_group(groups, json_at(spec, "template"), json_integer_at(spec, "ordinals", "start"),
              count_or_one(spec, "replicas"), 1);
}

static void list_daemons(const json_t *spec, const json_t *status, json_t *groups)
{
    add_group(groups, json_at(spec, "template"), 0, count_or_one(status, "desiredNumberScheduled"),
              1);
}

static void list_job_set(const json_t *spec, const json_t *status, json_t *groups)
{
    (void)status;
    size_t index;
    json_t *job;
    json_array_foreach(json_at(spec, "replicatedJobs"), index, job)
        add_job(json_at(job, "template", "spec"), 0, count_or_one(job, "replicas"), groups);
}

static void list_pytorch_job(const json_t *spec, const json_t *status, json_t *groups)
{
    const char *role;
    json_t *replicas;
    json_object_foreach(json_at(spec, "pytorchReplicaSpecs"), role, replicas)
        list_replicas(replicas, status, groups);
}

static void list_ray_cluster(const json_t *spec, const json_t *status, json_t *groups)
{
    (void)status;
    add_group(groups, json_at(spec, "headGroupSpec", "template"), 0, 1, 1);
    size_t index;
    json_t *group;
    json_array_foreach(json_at(spec, "workerGroupSpecs"), index, group)
        add_group(groups, json_at(group, "template"), 0,
                  MAX(json_integer_at(group, "minReplicas"),
                      MIN(json_integer_at(group, "replicas"), MAX_GROUP_SIZE)),
                  count_or_one(group, "numOfHosts"));
}

static void list_leader_worker_set(const json_t *spec, const json_t *status, json_t *groups)
{
    (void)status;
    const json_t *templates = json_at(spec, "leaderWorkerTemplate");
    json_t *worker = json_at(templates, "workerTemplate");
    json_t *leader = json_at(templates, "leaderTemplate");
    int64_t copies = count_or_one(spec, "replicas");
    add_group(groups, leader ? leader : worker, 0, 1, copies);
    add_group(groups, worker, 1, count_or_one(templates, "size") - 1, copies);
}

/* Owners come before the kinds that they own, as a pod has the labels of both. */
static const struct workload_kind kinds[] = {
    { "JobSet",
      { "/apis/jobset.x-k8s.io/v1alpha2", "jobsets" },
      "jobset.sigs.k8s.io/jobset-name",
      "jobset.sigs.k8s.io/restart-attempt",
      "spec.replicatedJobs[].template.spec.template",
      true,
      list_job_set },
    { "PyTorchJob",
      { "/apis/kubeflow.org/v1", "pytorchjobs" },
      "training.kubeflow.org/job-name",
      NULL,
      "spec.pytorchReplicaSpecs.ROLE.template",
      true,
      list_pytorch_job },
    { "RayCluster",
      { "/apis/ray.io/v1", "rayclusters" },
      "ray.io/cluster",
      NULL,
      "spec.workerGroupSpecs[].template",
      true,
      list_ray_cluster },
    { "LeaderWorkerSet",
      { "/apis/leaderworkerset.x-k8s.io/v1", "leaderworkersets" },
      "leaderworkerset.sigs.k8s.io/name",
      "leaderworkerset.sigs.k8s.io/template-revision-hash",
      "spec.leaderWorkerTemplate.workerTemplate",
      true,
      list_leader_worker_set },
    { "Job", { "/apis/batch/v1", "jobs" }, NULL, NULL, "spec.template", true, list_job },
    { "StatefulSet",
      { "/apis/apps/v1", "statefulsets" },
      NULL,
      "controller-revision-hash",
      "spec.template",
      true,
      list_replicas },
    { "Deployment",
      { "/apis/apps/v1", "deployments" },
      NULL,
      NULL,
      "spec.template",
      false,
      list_replicas },
    { "ReplicaSet",
      { "/apis/apps/v1", "replicasets" },
      NULL,
      NULL,
      "spec.template",
      false,
      list_replicas },
    { "DaemonSet",
      { "/apis/apps/v1", "daemonsets" },
      NULL,
      NULL,
      "spec.template",
      false,
      list_daemons },
};

const struct workload_kind *workload_kind_named(const char *kind)
{
    for (size_t i = 0; kind && i < ARRAY_LENGTH(kinds); i++)
        if (strcasecmp(kinds[i].kind, kind) == 0)
            return &kinds[i];
    return NULL;
}

static bool is_in_group(const struct workload_kind *kind, const char *api_version)
{
    const char *own = text_after(kind->resource.api, "/apis/");
    size_t length = strcspn(own, "/");
    return length == strcspn(api_version, "/") && strncmp(own, api_version, length) == 0;
}

const struct workload_kind *workload_kind_of_reference(const json_t *owner_reference)
{
    const char *name = json_text_at(owner_reference, "kind");
    const char *api_version = json_text_at(owner_reference, "apiVersion");
    for (size_t i = 0; name && i < ARRAY_LENGTH(kinds); i++)
        if (strcasecmp(kinds[i].kind, name) == 0 &&
            (text_is_empty(api_version) || is_in_group(&kinds[i], api_version)))
            return &kinds[i];
    return NULL;
}

const struct workload_kind *workload_of_rank(const json_t *pod, const char **name)
{
    const json_t *metadata = json_at(pod, "metadata");
    for (const struct workload_kind *kind = kinds; kind < kinds + ARRAY_LENGTH(kinds); kind++) {
        *name =
            kind->name_label
                ? json_text_at(metadata, "labels", kind->name_label)
                : json_text_at(json_find(json_at(metadata, "ownerReferences"), "kind", kind->kind),
                               "name");
        bool is_plain_job =
            text_equal(kind->kind, "Job") &&
            !json_at(metadata, "annotations", "batch.kubernetes.io/job-completion-index");
        if (!text_is_empty(*name) && kind->distributed && !is_plain_job)
            return kind;
    }
    return NULL;
}

static size_t count_selected(const json_t *group, const struct options *options)
{
    int64_t first = json_integer_at(group, "first");
    int64_t size = MIN(json_integer_at(group, "size"), MAX_GROUP_SIZE);
    size_t count = 0;
    for (int64_t i = 0; i < size; i++)
        count += options_select_index(options, (uint64_t)first + (uint64_t)i);
    return count * (size_t)json_integer_at(group, "copies");
}

size_t workload_expected_pods(const struct workload_kind *kind, const json_t *owner,
                              const struct options *options, bool as_annotated)
{
    json_auto_t *groups = json_array();
    kind->list_groups(json_at(owner, "spec"), json_at(owner, "status"), groups);
    size_t count = 0;
    size_t index;
    json_t *group;
    json_array_foreach(groups, index, group) {
        AUTO_REQUEST struct pod_request request = pod_template_read(json_at(group, "template"));
        if (!as_annotated)
            count += count_selected(group, options);
        else if (!request.invalid && request.options.profiler == options->profiler &&
                 text_equal(request.options.trigger, options->trigger))
            count += count_selected(group, &request.options);
    }
    return count;
}

json_t *workload_templates(const struct workload_kind *kind, const json_t *owner)
{
    json_auto_t *groups = json_array();
    kind->list_groups(json_at(owner, "spec"), json_at(owner, "status"), groups);
    json_t *templates = json_array();
    size_t index;
    json_t *group;
    json_array_foreach(groups, index, group)
        json_array_append(templates, json_at(group, "template"));
    return templates;
}

int workload_select_pods(const struct workload_kind *kind, const json_t *owner,
                         struct buffer *labels, struct error *err)
{
    if (!kind->name_label)
        return selector_append(labels, json_at(owner, "spec", "selector"),
                               "the workload's selector", err);
    selector_append_label(labels, kind->name_label, json_text_at(owner, "metadata", "name"));
    return 0;
}

bool workload_is_suspended(const json_t *owner)
{
    return json_true_at(owner, "spec", "suspend") ||
           json_true_at(owner, "spec", "runPolicy", "suspend");
}

bool workload_has_ended(const json_t *owner)
{
    /* A Job's, a JobSet's and a PyTorchJob's word for success, and their common one for failure. */
    static const char *const types[] = { "Complete", "Completed", "Succeeded", "Failed" };
    const json_t *conditions = json_at(owner, "status", "conditions");
    for (size_t i = 0; i < ARRAY_LENGTH(types); i++)
        if (text_equal(json_text_at(json_find(conditions, "type", types[i]), "status"), "True"))
            return true;
    return false;
}
