/* Facts about a pod, read from its JSON. Results are borrowed from it unless they are char *. */
#pragma once

#include "api/object.h"
#include "base/json.h"

#include <stdbool.h>

enum qos_class {
    QOS_BEST_EFFORT,
    QOS_BURSTABLE,
    QOS_GUARANTEED,
};

/* The container that `wanted` names, which may be a sidecar. With "": the one with a GPU, else
 * with another device, else kubectl's default, else the first that is no mesh proxy. The error
 * lists the names that would do. */
int pod_choose_container(const json_t *pod, const char *wanted, const char **name,
                         struct error *err);
bool pod_is_mesh_proxy(const json_t *pod, const json_t *container);
/* Of an ordinary, init or ephemeral container. NULL before the kubelet has reported it. */
const json_t *pod_container_status(const json_t *pod, const char *name);
const json_t *pod_container_spec(const json_t *pod, const char *name);
/* Of a container's status: whether its last run has ended, and the next one is held back. */
bool pod_container_awaits_restart(const json_t *status);
/* Whether its phase is Succeeded or Failed. */
bool pod_has_ended(const json_t *pod);
bool pod_has_address(const json_t *pod, const char *address);
/* From its containers' resources; those of the pod as a whole are not looked at. */
enum qos_class pod_qos_class(const json_t *pod);
/* Its place in an indexed Job, a StatefulSet or the like, as far as the pod shows it. A launcher
 * beside numbered pods has UINT64_MAX, which no list of indexes holds. */
bool pod_index(const json_t *pod, uint64_t *index);
/* The RANK that the container's spec sets, else the rank that the pod shows for certain. */
bool pod_rank(const json_t *pod, const char *container, uint64_t *rank);
/* The name of its top-level owner, as far as the pod itself tells, else its own. */
char *pod_workload_name(const json_t *pod);

/* A resource quantity such as 500m or 1Gi; 0 for NULL or nonsense. */
double quantity_value(const json_t *quantity);
