#include "api/pod_groups.h"

#include "base/memory.h"
#include "base/text.h"

#include <string.h>
#include <sys/param.h>

/* Far more than a CaptureSet takes. It bounds the counting of a hostile spec. */
#define MAX_GROUP_SIZE 100000

static int64_t count_or(const json_t *parent, const char *key, int64_t fallback)
{
    return json_is_integer(json_at(parent, key))
               ? MAX(0, MIN(json_integer_at(parent, key), MAX_GROUP_SIZE))
               : fallback;
}

/* The result lasts until the next is added. */
static struct pod_group *add(struct pod_groups *groups, json_t *template, int64_t first,
                             int64_t size)
{
    groups->items =
        array_reserve(groups->items, &groups->capacity, groups->count + 1, sizeof *groups->items);
    struct pod_group *group = &groups->items[groups->count++];
    *group = (struct pod_group){ .template = json_incref(template),
                                 .size = MAX(size, 0),
                                 .copies = 1,
                                 .exact.first = first,
                                 .shown.first = first };
    return group;
}

void pod_groups_free(struct pod_groups *groups)
{
    for (size_t i = 0; i < groups->count; i++)
        json_decref(groups->items[i].template);
    free(groups->items);
    *groups = (struct pod_groups){ 0 };
}

/* `n` counts through the copies. */
static bool selects(const struct options *options, const struct pod_group *group,
                    struct numbering numbering, int64_t n)
{
    if (numbering.first < 0)
        return numbering.first == INDEX_NONE || !*options->pods;
    return options_select_index(options, (uint64_t)(numbering.first + n % group->size +
                                                    n / group->size * numbering.stride));
}

size_t pod_group_count(const struct pod_group *group, struct numbering numbering, int64_t only_copy,
                       const struct options *options)
{
    int64_t begin = MAX(only_copy, 0) * group->size;
    int64_t total = MIN(group->size * (only_copy < 0 ? group->copies : 1), MAX_GROUP_SIZE);
    if (!*options->pods)
        return (size_t)total;
    size_t count = 0;
    for (int64_t n = begin; n < begin + total; n++)
        count += selects(options, group, numbering, n);
    return count;
}

bool pod_group_shows_enough(const struct pod_group *group, const struct options *options)
{
    for (int64_t n = 0; *options->pods && n < MIN(group->size * group->copies, MAX_GROUP_SIZE); n++)
        if (selects(options, group, group->exact, n) != selects(options, group, group->shown, n))
            return false;
    return true;
}

static int64_t pods_at_once(const json_t *job_spec, int64_t succeeded)
{
    int64_t size = count_or(job_spec, "parallelism", 1);
    return json_at(job_spec, "completions")
               ? MIN(size, json_integer_at(job_spec, "completions") - succeeded)
               : size;
}

void groups_of_job(const json_t *owner, struct pod_groups *groups)
{
    const json_t *spec = json_at(owner, "spec");
    /* Until the last pods of a long queue, those that succeeded are made up for by new ones. */
    bool in_one_go = json_integer_at(spec, "completions") <= count_or(spec, "parallelism", 1);
    add(groups, json_at(spec, "template"),
        text_equal(json_text_at(spec, "completionMode"), "Indexed") ? 0 : INDEX_NONE,
        pods_at_once(spec, in_one_go ? 0 : count_or(json_at(owner, "status"), "succeeded", 0)));
}

void groups_of_cron_job(const json_t *owner, struct pod_groups *groups)
{
    groups_of_job(json_at(owner, "spec", "jobTemplate"), groups);
}

void groups_of_stateful_set(const json_t *owner, struct pod_groups *groups)
{
    const json_t *spec = json_at(owner, "spec");
    add(groups, json_at(spec, "template"),
        MAX(0, MIN(json_integer_at(spec, "ordinals", "start"), INT32_MAX)),
        count_or(spec, "replicas", 1));
}

void groups_of_replicas(const json_t *owner, struct pod_groups *groups)
{
    const json_t *spec = json_at(owner, "spec");
    add(groups, json_at(spec, "template"), INDEX_NONE, count_or(spec, "replicas", 1));
}

void groups_of_daemon_set(const json_t *owner, struct pod_groups *groups)
{
    add(groups, json_at(owner, "spec", "template"), INDEX_NONE,
        count_or(json_at(owner, "status"), "desiredNumberScheduled", 1));
}

/* A replicated Job waits while one that it needs to be Complete is not, or while one that it needs
 * waits itself. One that was waited for is over once it is complete. Dependencies come first. */
static void mark_stages(const json_t *owner, struct pod_groups *groups)
{
    const json_t *jobs = json_at(owner, "spec", "replicatedJobs");
    json_auto_t *succeeded = json_object(), *complete = json_object();
    json_auto_t *waiting = json_object(), *over = json_object();
    size_t index, ignored;
    json_t *item, *dependency;
    json_array_foreach(json_at(owner, "status", "replicatedJobsStatus"), index, item)
        json_object_set(succeeded, json_text_at(item, "name"), json_at(item, "succeeded"));
    json_array_foreach(jobs, index, item) {
        const char *role = groups->items[index].role;
        if (role && json_integer_at(succeeded, role) >= groups->items[index].copies)
            json_object_set(complete, role, json_true());
        json_array_foreach(json_at(item, "dependsOn"), ignored, dependency) {
            const char *name = json_text_at(dependency, "name");
            bool must_end = text_equal(json_text_at(dependency, "status"), "Complete");
            if (must_end && json_object_get(complete, name))
                json_object_set(over, name, json_true());
            else if (must_end || json_object_get(waiting, name))
                json_object_set(waiting, role, json_true());
        }
    }
    for (struct pod_group *group = groups->items; group < groups->items + groups->count; group++)
        group->is_other_stage =
            json_object_get(waiting, group->role) || json_object_get(over, group->role);
}

void groups_of_job_set(const json_t *owner, struct pod_groups *groups)
{
    const json_t *jobs = json_at(owner, "spec", "replicatedJobs");
    bool has_trainer = json_find(jobs, "name", TRAINER_ROLE) &&
                       json_find(json_at(owner, "metadata", "ownerReferences"), "kind", "TrainJob");
    int64_t jobs_before = 0, pods_before = 0;
    size_t index;
    json_t *job;
    json_array_foreach(jobs, index, job) {
        const json_t *spec = json_at(job, "template", "spec");
        struct pod_group *group =
            add(groups, json_at(spec, "template"), INDEX_NONE, pods_at_once(spec, 0));
        group->role = json_text_at(job, "name");
        group->copies = count_or(job, "replicas", 1);
        if (text_equal(json_text_at(spec, "completionMode"), "NonIndexed")) {
            jobs_before += group->copies;
            continue;
        }
        bool trains = text_equal(group->role, TRAINER_ROLE);
        int64_t stride = count_or(spec, "completions", group->size);
        group->shown = (struct numbering){ trains ? 0 : jobs_before, 1 };
        group->exact = (struct numbering){ pods_before, stride };
        if (has_trainer)
            group->exact.first = trains ? 0 : INDEX_OUTSIDE;
        jobs_before += group->copies;
        pods_before += group->copies * stride;
    }
    if (groups->count)
        mark_stages(owner, groups);
}

/* The containers are the runtime's, so one stands in under the name that is asked for. */
static void add_override(struct pod_groups *groups, const json_t *override)
{
    const char *name = json_text_at(override, "metadata", "annotations", "podprof.dev/container");
    json_auto_t *template = json_pack("{sO* s{s[{ss}]}}", "metadata", json_at(override, "metadata"),
                                      "spec", "containers", "name", name ? name : TRAINER_ROLE);
    add(groups, template, INDEX_NONE, 0);
}

/* Only what it changes in its runtime's templates. Later versions have the second field. */
void groups_of_train_job(const json_t *owner, struct pod_groups *groups)
{
    size_t index, ignored;
    json_t *item, *job;
    json_array_foreach(json_at(owner, "spec", "podTemplateOverrides"), index, item)
        add_override(groups, item);
    json_array_foreach(json_at(owner, "spec", "runtimePatches"), index, item) {
        const json_t *patch = json_at(item, "trainingRuntimeSpec", "template", "spec");
        json_array_foreach(json_at(patch, "replicatedJobs"), ignored, job)
            add_override(groups, json_at(job, "template", "spec", "template"));
    }
}

void groups_of_kubeflow_job(const json_t *owner, struct pod_groups *groups)
{
    static const char *const fields[] = { "pytorchReplicaSpecs", "tfReplicaSpecs",
                                          "mpiReplicaSpecs", "jaxReplicaSpecs", "xgbReplicaSpecs" };
    /* In the order of their indexes. The operators take a role in any case. */
    static const char *const roles[] = {
        "Launcher", "Chief", "Master", "Worker", "PS", "Evaluator"
    };
    json_t *specs = NULL, *replicas;
    for (size_t i = 0; i < ARRAY_LENGTH(fields) && !specs; i++)
        specs = json_at(owner, "spec", fields[i]);
    int64_t first = 0;
    for (size_t i = 0; i < ARRAY_LENGTH(roles); i++) {
        bool serves = i == 0 && !json_true_at(owner, "spec", "runLauncherAsWorker");
        const char *role;
        json_object_foreach(specs, role, replicas) {
            if (strcasecmp(role, roles[i]) != 0)
                continue;
            int64_t size = count_or(replicas, "replicas", 1);
            add(groups, json_at(replicas, "template"), serves ? INDEX_OUTSIDE : first, size)->role =
                role;
            first += serves ? 0 : size;
        }
    }
}

static void add_ray_cluster(const json_t *spec, struct pod_groups *groups)
{
    add(groups, json_at(spec, "headGroupSpec", "template"), INDEX_NONE, 1);
    size_t index;
    json_t *workers;
    json_array_foreach(json_at(spec, "workerGroupSpecs"), index, workers) {
        int64_t wanted = MAX(count_or(workers, "minReplicas", 0), count_or(workers, "replicas", 0));
        int64_t most =
            json_true_at(workers, "suspend") ? 0 : count_or(workers, "maxReplicas", wanted);
        add(groups, json_at(workers, "template"), INDEX_NONE, MIN(wanted, most))->copies =
            count_or(workers, "numOfHosts", 1);
    }
}

void groups_of_ray_cluster(const json_t *owner, struct pod_groups *groups)
{
    add_ray_cluster(json_at(owner, "spec"), groups);
}

void groups_of_ray_job(const json_t *owner, struct pod_groups *groups)
{
    add_ray_cluster(json_at(owner, "spec", "rayClusterSpec"), groups);
    add(groups, json_at(owner, "spec", "submitterPodTemplate"), INDEX_NONE, 1);
}

void groups_of_leader_worker_set(const json_t *owner, struct pod_groups *groups)
{
    const json_t *templates = json_at(owner, "spec", "leaderWorkerTemplate");
    json_t *worker = json_at(templates, "workerTemplate");
    json_t *leader = json_at(templates, "leaderTemplate");
    int64_t size = count_or(templates, "size", 1);
    add(groups, leader ? leader : worker, 0, 1);
    add(groups, worker, 1, size - 1);
    for (size_t i = 0; i < groups->count; i++) {
        groups->items[i].copies = count_or(json_at(owner, "spec"), "replicas", 1);
        groups->items[i].exact.stride = groups->items[i].shown.stride = size;
    }
}

/* Volcano's pytorch plugin gives the pods of one task a RANK that leaves 0 to the master. */
static bool follows_master(const json_t *owner, const char *task)
{
    const json_t *flags = json_at(owner, "spec", "plugins", "pytorch");
    const char *worker = "worker";
    for (size_t i = 0; i < json_array_size(flags); i++) {
        const char *named = text_after(json_string_value(json_array_get(flags, i)), "--worker=");
        worker = named ? named : worker;
    }
    return flags && text_equal(task, worker);
}

void groups_of_volcano_job(const json_t *owner, struct pod_groups *groups)
{
    int64_t first = 0;
    /* Those that follow the master are numbered last, wherever their task is listed. */
    for (int follows = 0; follows <= 1; follows++) {
        size_t index;
        json_t *task;
        json_array_foreach(json_at(owner, "spec", "tasks"), index, task) {
            if (follows_master(owner, json_text_at(task, "name")) != follows)
                continue;
            struct pod_group *group =
                add(groups, json_at(task, "template"), first, count_or(task, "replicas", 0));
            group->role = json_text_at(task, "name");
            group->shown.first = follows;
            first += group->size;
        }
    }
}
