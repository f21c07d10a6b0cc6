/* The regressions of a schedule's run, from its report to its status and to Events. */
#pragma once

#include "api/status.h"
#include "kube/client.h"

/* Sets `regressions` to one entry for each of the set's workloads that has newly regressed. */
void regressions_take(struct status *status, const json_t *summary);
/* An Event for each: on the set, on its schedule, and on a pod of the workload. */
void regressions_announce(struct kube *kube, const json_t *set);
