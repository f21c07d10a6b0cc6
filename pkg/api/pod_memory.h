/* The memory limit of a pod as a whole. An ephemeral container can have no limit of its own, and
 * lives inside that one. */
#pragma once

#include "base/json.h"

#include <stdbool.h>

#define MIB (INT64_C(1) << 20)

/* The bytes that the target's container and the agent may use together. Absent if the pod has no
 * limit. */
#define AGENT_ENV_MEMORY_SHARE "PODPROF_MEMORY_SHARE"

/* The limit that the kubelet puts on the pod's cgroup, less the runtime's overhead; 0 is none. */
int64_t pod_memory_limit(const json_t *pod);
/* What of that limit is left for `container` and an agent if the other containers grow to their
 * own limits. Under a pod-level limit those may add up to more, and so nothing is set aside. */
int64_t pod_memory_share(const json_t *pod, const char *container);
/* Whether the pod's share sets the limit of container `name` aside. */
bool pod_memory_is_set_aside(const json_t *pod, const char *name);
