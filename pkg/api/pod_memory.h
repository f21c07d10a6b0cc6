/* The memory limit of a pod as a whole. An ephemeral container can have no limit of its own, and
 * lives inside that one. */
#pragma once

#include "base/json.h"

#include <stdbool.h>

#define MIB (INT64_C(1) << 20)

/* The bytes that the agent may use together with the container that the second names, or else
 * with all of the pod's. Absent if the agent shares no limit. */
#define AGENT_ENV_MEMORY_SHARE "PODPROF_MEMORY_SHARE"
#define AGENT_ENV_MEMORY_TARGET "PODPROF_MEMORY_TARGET"
/* The exit code of an ephemeral agent that has left for lack of memory. */
#define AGENT_EXIT_GAVE_WAY 75

/* The limit that the kubelet puts on the pod's cgroup, less the runtime's overhead; 0 is none. */
int64_t pod_memory_limit(const json_t *pod);
/* What of that limit is left for `container` and an agent if the other containers grow to their
 * own limits. Under a pod-level limit those may add up to more, and so nothing is set aside. */
int64_t pod_memory_share(const json_t *pod, const char *container);
/* Whether the pod's share sets the limit of container `name` aside. */
bool pod_memory_is_set_aside(const json_t *pod, const char *name);
/* What of a share the agent keeps free, so that it has time to give way to a growing workload. */
int64_t pod_memory_reserve(int64_t share_bytes);
