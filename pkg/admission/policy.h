/* Whether and how an agent may enter a pod. */
#pragma once

#include "api/options.h"

/* The administrator's choices. The strings and JSON values are borrowed. */
struct agent_settings {
    const char *image;
    const char *pull_policy;
    const json_t *resources;
    uint64_t volume_bytes;
    const char *controller_url;
    const char *controller_ip; /* may be NULL */
    const char *ca_pem;
    const json_t *sys_admin_namespaces;
    bool allow_host_pid;
    bool allow_kube_system;
    bool has_node_helper;
    const json_t *paranoid_namespaces;
    const json_t *nsys;   /* the chart's values of that name */
    const json_t *values; /* the chart's values of the name agent */
};

struct namespace_facts {
    const char *name;
    char pod_security[16]; /* the level enforced there; "" if that is not known */
    bool image_blocked;    /* a pod there could not pull the agent's image */
};

/* Whether Pod Security forbids PERFMON and SYS_PTRACE there. */
bool policy_forbids_capabilities(const struct namespace_facts *facts);
/* Adds an error finding and returns true if no agent of any kind may enter the pod. */
bool policy_refuses(const json_t *pod, const struct namespace_facts *facts,
                    const struct agent_settings *settings, json_t *findings);
/* Why a pod that may have an agent gets no sidecar, or NULL if it gets one. */
const char *policy_sidecar_obstacle(const json_t *pod, const struct options *options,
                                    const struct namespace_facts *facts);
/* Whether the options call for a sidecar where nothing is in its way. */
bool policy_prefers_sidecar(const json_t *pod, const struct options *options);
