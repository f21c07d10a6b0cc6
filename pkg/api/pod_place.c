#include "api/pod_place.h"

#include "base/memory.h"
#include "base/text.h"

#include <string.h>
#include <sys/param.h>

#define COMPLETION_INDEX "batch.kubernetes.io/job-completion-index"
#define REPLICA_INDEX "training.kubeflow.org/replica-index"
#define WORKER_INDEX "leaderworkerset.sigs.k8s.io/worker-index"

static int64_t number_in(const char *text)
{
    uint64_t number = 0;
    return text_to_unsigned(text, INT32_MAX, &number) ? (int64_t)number : INDEX_NONE;
}

/* Of a label or an annotation. */
static int64_t number_at(const json_t *pod, const char *key)
{
    int64_t number = number_in(json_text_at(pod, "metadata", "labels", key));
    return number >= 0 ? number : number_in(json_text_at(pod, "metadata", "annotations", key));
}

/* Operators append theirs, and of several the kubelet takes the last. */
static const char *variable(const json_t *container, const char *name)
{
    const char *value = NULL;
    size_t index;
    json_t *item;
    json_array_foreach(json_at(container, "env"), index, item)
        if (text_equal(json_text_at(item, "name"), name))
            value = json_text_at(item, "value");
    return value;
}

static const char *variable_in_any(const json_t *pod, const char *name)
{
    size_t index;
    json_t *container;
    json_array_foreach(json_at(pod, "spec", "containers"), index, container)
        if (variable(container, name))
            return variable(container, name);
    return NULL;
}

int64_t place_rank_variable(const json_t *container)
{
    return number_in(variable(container, "RANK"));
}

static struct pod_place at(int64_t index)
{
    return (struct pod_place){ .index = index, .rank = index, .offset = index };
}

struct pod_place place_plain(const json_t *pod)
{
    static const char *const keys[] = { COMPLETION_INDEX, REPLICA_INDEX, WORKER_INDEX,
                                        "apps.kubernetes.io/pod-index" };
    for (size_t i = 0; i < ARRAY_LENGTH(keys); i++)
        if (number_at(pod, keys[i]) >= 0)
            return at(number_at(pod, keys[i]));
    return at(INDEX_NONE);
}

/* A pod shows how many Jobs come before its own, but not their sizes. Each has a pod at least. */
struct pod_place place_in_job_set(const json_t *pod)
{
    struct pod_place place = at(number_at(pod, COMPLETION_INDEX));
    place.copy = MAX(number_at(pod, "jobset.sigs.k8s.io/job-index"), 0);
    bool trains =
        text_equal(json_text_at(pod, "metadata", "labels", JOB_SET_ROLE_LABEL), TRAINER_ROLE);
    int64_t jobs_before =
        MAX(place.copy, trains ? 0 : number_at(pod, "jobset.sigs.k8s.io/job-global-index"));
    if (place.index >= 0 && jobs_before > 0) {
        place.index += jobs_before;
        place.rank = INDEX_NONE;
    }
    return place;
}

/* Each group is a job with its own ranks. */
struct pod_place place_in_leader_worker_set(const json_t *pod)
{
    struct pod_place place = place_plain(pod);
    place.copy = MAX(number_at(pod, LEADER_WORKER_GROUP_LABEL), 0);
    if (place.index >= 0)
        place.index += place.copy * MAX(number_at(pod, "leaderworkerset.sigs.k8s.io/size"), 0);
    return place;
}

/* A worker does not show whether its job has a master, but by a RANK that is one higher. */
static struct pod_place after_master(const json_t *pod, int64_t offset)
{
    bool follows = offset >= 0 && number_in(variable_in_any(pod, "RANK")) == offset + 1;
    struct pod_place place = at(offset + follows);
    place.offset = offset;
    return place;
}

struct pod_place place_after_master(const json_t *pod)
{
    return after_master(pod, number_at(pod, REPLICA_INDEX));
}

/* TF_CONFIG lists the pods of each role. */
struct pod_place place_in_tf_job(const json_t *pod)
{
    static const char *const roles[] = { "chief", "master", "worker", "ps" };
    const char *text = variable_in_any(pod, "TF_CONFIG");
    const char *role =
        json_text_at(pod, "metadata", "labels", "training.kubeflow.org/replica-type");
    json_auto_t *config = text ? json_loads(text, 0, NULL) : NULL;
    int64_t index = number_at(pod, REPLICA_INDEX);
    for (size_t i = 0; index >= 0 && i < ARRAY_LENGTH(roles) && !text_equal(role, roles[i]); i++)
        index += (int64_t)json_array_size(json_at(config, "cluster", roles[i]));
    return at(index);
}

/* The training operator, unlike the MPI operator, puts a worker's index only in its name. */
struct pod_place place_in_mpi_job(const json_t *pod)
{
    const char *job = json_text_at(pod, "metadata", "labels", "training.kubeflow.org/job-name");
    const char *rest = job ? text_after(json_text_at(pod, "metadata", "name"), job) : NULL;
    int64_t index = number_at(pod, REPLICA_INDEX);
    if (index < 0)
        index = number_in(text_after(rest, "-worker-"));
    return at(index < 0 ? INDEX_OUTSIDE : index);
}

/* The index starts again in each task, so only the owner can give the rank. */
struct pod_place place_in_volcano_job(const json_t *pod)
{
    struct pod_place place = after_master(pod, number_at(pod, "volcano.sh/task-index"));
    place.rank = INDEX_NONE;
    return place;
}
