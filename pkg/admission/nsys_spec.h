/* What a pod needs to run under the nsys launcher. */
#pragma once

#include "admission/policy.h"

/* Adds an error finding and returns true if no pod like this one can get the launcher. */
bool nsys_spec_refuses(const json_t *pod, const struct options *options,
                       const struct namespace_facts *facts, const struct agent_settings *settings,
                       json_t *findings);

/* The caller owns the JSON values. */
struct nsys_spec {
    json_t *init_containers; /* to append: the sidecar that stages nsys, and the agent */
    json_t *volumes;         /* to append */
    json_t *workload;        /* in place of the container at `workload_index` */
    size_t workload_index;
    json_t *warnings;
};

/* For a pod that was not refused. `options` names its container, and `resources` are each
 * sidecar's. After a refusal of its owner's last pod, the workload gains no capability. */
struct nsys_spec nsys_spec_for(const json_t *pod, const struct options *options, json_t *resources,
                               const struct namespace_facts *facts,
                               const struct agent_settings *settings);
