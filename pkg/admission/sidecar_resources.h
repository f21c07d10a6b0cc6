/* A sidecar's requests and limits: the chart's, fitted to its pod and to the namespace. */
#pragma once

#include "admission/policy.h"

/* A new `resources` for each of `count` sidecars. NULL if none would leave the pod's class, its
 * admission and its place as they are, and then `*obstacle` says why. */
json_t *sidecar_resources(const json_t *pod, const struct options *options, unsigned count,
                          const struct creation_facts *facts, const struct agent_settings *settings,
                          const char **obstacle);
/* Whether a quota is sure to refuse the pod, with or without a sidecar. */
bool pod_exceeds_quota(const json_t *pod, const json_t *quotas);
/* What the pod's containers that run together have in all. `kind` is requests or limits. */
double pod_total(const json_t *pod, const char *kind, const char *resource);
