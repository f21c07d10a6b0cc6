/* The pods that each kind of owner will make, read from its spec and status. */
#pragma once

#include "api/options.h"
#include "api/pod_place.h"

/* Pod N of copy K has the index first + K * stride + N. `first` may be an INDEX_ value. */
struct numbering {
    int64_t first, stride;
};

/* Pods that are made from one template. */
struct pod_group {
    json_t *template;
    const char *role; /* borrowed from the owner; may be NULL */
    int64_t size, copies;
    struct numbering exact;
    struct numbering shown; /* what pod_place.h reads from the pods alone */
    bool is_other_stage;    /* they run before or after the rest */
};

struct pod_groups {
    struct pod_group *items;
    size_t count, capacity;
};

void pod_groups_free(struct pod_groups *groups);
/* How many of its pods `options` selects, in one copy or, with `only_copy` negative, in all. */
size_t pod_group_count(const struct pod_group *group, struct numbering numbering, int64_t only_copy,
                       const struct options *options);
/* Whether `options` selects the same pods by either numbering. */
bool pod_group_shows_enough(const struct pod_group *group, const struct options *options);

void groups_of_job(const json_t *owner, struct pod_groups *groups);
void groups_of_cron_job(const json_t *owner, struct pod_groups *groups);
void groups_of_stateful_set(const json_t *owner, struct pod_groups *groups);
void groups_of_replicas(const json_t *owner, struct pod_groups *groups);
void groups_of_daemon_set(const json_t *owner, struct pod_groups *groups);
void groups_of_job_set(const json_t *owner, struct pod_groups *groups);
void groups_of_train_job(const json_t *owner, struct pod_groups *groups);
void groups_of_kubeflow_job(const json_t *owner, struct pod_groups *groups);
void groups_of_ray_cluster(const json_t *owner, struct pod_groups *groups);
void groups_of_ray_job(const json_t *owner, struct pod_groups *groups);
void groups_of_leader_worker_set(const json_t *owner, struct pod_groups *groups);
void groups_of_volcano_job(const json_t *owner, struct pod_groups *groups);
