/* The agent's container, in both of its forms, and the sidecar's volumes. */
#pragma once

#include "admission/policy.h"
#include "admission/volumes.h"
#include "api/status.h"

/* These two have no capability until agent_spec_grant. A sidecar that is only for a watch has no
 * profiler, and gets no first order. */
json_t *agent_spec_sidecar(const json_t *pod, const struct options *options, json_t *resources,
                           const struct namespace_facts *facts,
                           const struct agent_settings *settings);
json_t *agent_spec_ephemeral(const char *name, const char *target, const char *nonce,
                             const struct namespace_facts *facts,
                             const struct agent_settings *settings);
/* Gives an agent a Capture's status.privilege. `target` is the spec of the container to sample. */
void agent_spec_grant(json_t *agent, const json_t *target,
                      const struct status_privilege *privilege);
/* Makes an ephemeral agent do the work of the sidecar beside a launcher. */
void agent_spec_share_volume(json_t *agent);
json_t *agent_spec_volumes(const struct agent_settings *settings);
/* An ephemeral container that any namespace admits. It reports `target`'s user, and exits. */
json_t *agent_spec_scout(const json_t *pod, const char *target, const struct namespace_facts *facts,
                         const struct agent_settings *settings);
/* An order as the value of an environment variable. */
json_t *agent_spec_order_variable(const struct options *order);
