/* What a pod's annotations call for. No I/O. */
#pragma once

#include "api/annotations.h"
#include "api/watch_request.h"

/* Each is NULL if there is nothing to do, and is the caller's otherwise. */
struct pod_plan {
    json_t *capture;     /* to create first */
    json_t *annotations; /* to merge into the pod's afterwards */
};

struct pod_plan pod_plan(const json_t *pod, const struct pod_request *request);
/* Each run of the container has a watch of its own. */
struct pod_plan pod_plan_watch(const json_t *pod, const struct watch_request *request);
