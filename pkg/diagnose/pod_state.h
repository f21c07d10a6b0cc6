/* What a pod's status tells of why its workload ended. */
#pragma once

#include "base/json.h"

#include <stdbool.h>

/* Adds a finding and returns it, borrowed, if the container was killed for memory or the pod was
 * evicted or turned away. A workload that exits, with any code, or is deleted gives NULL.
 * `started_at` names the container's run, and may be NULL for the latest; so may `pod`. */
json_t *pod_state_explain(const json_t *pod, const char *container, const char *started_at,
                          json_t *findings);

struct pod_exit {
    int64_t code;
    const char *reason; /* named in profile/exit.h; NULL if the pod does not tell */
};

/* How that run of the container ended. `was_deleted` says that the pod was seen being deleted while
 * the container ran. */
struct pod_exit pod_state_exit(const json_t *pod, const char *container, const char *started_at,
                               bool was_deleted);
/* When a pod that had not ended was deleted or evicted; 0 if it was not. */
int64_t pod_state_disrupted_ms(const json_t *pod);
