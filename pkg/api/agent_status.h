/* The agents in a pod, as its spec and status show them. Results are borrowed from the pod. */
#pragma once

#include "api/options.h"

/* Whether the pod has our sidecar, and the controller has not had to disable it. */
bool agent_sidecar_present(const json_t *pod);
/* The order that the webhook embedded, if there is one. */
bool agent_first_order(const json_t *pod, struct options *options);
/* The name of the latest agent that can sample `container` and has not exited, or NULL. The sidecar
 * of an nsys pod cannot: it sees no other process. */
const char *agent_serving(const json_t *pod, const char *container);
/* The same of the ephemeral ones alone. With "", of those that do an nsys sidecar's work. */
const char *agent_latest_ephemeral(const json_t *pod, const char *container);
/* Whether the agent is of an earlier installation, and so can neither find nor trust the one with
 * this CA and Service address. */
bool agent_is_cut_off(const json_t *pod, const char *name, const char *ca_pem, const char *address);
/* They cannot be removed, so a pod gets only so many. */
#define MAX_EPHEMERAL_AGENTS 8
/* A watch leaves the last of them. */
#define AGENTS_LEFT_FOR_CAPTURES 2
size_t agent_ephemeral_count(const json_t *pod);
/* The kubelet's reason and message if this agent cannot start or keeps exiting, or NULL. */
char *agent_start_failure(const json_t *pod, const char *name);
/* Whether such a failure is that the image cannot be pulled. */
bool agent_failure_is_image(const char *failure);
/* When an agent last started in the pod, which proves that its image was there; or 0. */
int64_t agent_latest_start_ms(const json_t *pod);
