/* Reads the owners of pods from the API server. */
#pragma once

#include "api/status.h"
#include "api/workload.h"

/* A LeaderWorkerSet's worker has four. Anyone can write references that go in a circle. */
#define MAX_OWNERS 8

/* What a workloadRef of a known kind means. */
struct referred_workload {
    struct workload workload; /* the one that makes the pods; none if it is not there yet */
    bool is_missing;          /* the object that is named */
    bool is_suspended;
    bool has_ended;
};

int owners_find_workload(struct kube *kube, const char *namespace_name, const json_t *reference,
                         struct referred_workload *out, struct error *err);

/* Gives a bound Capture's target its `owners`, innermost first, and a `rank` that only an owner
 * can tell. Asks nothing if it has `owners` already. The list ends at an owner that is gone, may
 * not be read or is of an unknown kind. After an error, which is transient, the status is as it
 * was.
 */
int owners_describe_target(struct kube *kube, const json_t *pod, struct status *status,
                           struct error *err);
