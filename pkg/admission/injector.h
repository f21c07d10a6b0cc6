/* What a pod needs, when it is created, for a profiler that cannot attach to it later. */
#pragma once

#include "admission/policy.h"

/* The caller owns the JSON values. */
struct injection {
    json_t *init_containers; /* to append: the launcher's sidecar, and the agent */
    json_t *volumes;         /* to append */
    json_t *workload;        /* in place of the container at `workload_index` */
    size_t workload_index;
    json_t *warnings;
    bool shares_processes; /* the pod gets one PID namespace */
};

struct injector {
    /* Optional. Of the chart's values under the profiler's name, which may be NULL. */
    int (*check_values)(const json_t *values, struct error *err);
    /* As injector_refuses, for a pod that the policy allows. */
    bool (*refuses)(const json_t *pod, const struct options *options,
                    const struct namespace_facts *facts, const struct agent_settings *settings,
                    json_t *findings);
    /* For a pod that was not refused. `options` names its container, and `resources` are each
     * sidecar's. It asks for less after each of the refusals in `facts`. */
    struct injection (*inject)(const json_t *pod, const struct options *options, json_t *resources,
                               const struct namespace_facts *facts,
                               const struct agent_settings *settings);
    unsigned sidecars;
    unsigned tries; /* how many ever lesser injections it has */
    /* Optional. Whether the tool opens perf events in the workload's container. */
    bool (*uses_perf)(const struct options *options);
};

/* NULL for a profiler that attaches. */
extern const struct injector *const injectors[PROFILER_COUNT];

#define INJECTOR_COLLISION "the pod already uses a name or a mount path that podprof needs"

/* What keeps any profiler from preparing the pod, or NULL. */
const char *injector_obstacle(const json_t *pod, const struct options *options,
                              const struct namespace_facts *facts);
/* Sets `workload` and its index. */
void injection_copy_workload(struct injection *injection, const json_t *pod, const char *name);
/* Adds an error finding and returns true if no pod like this one can get the launcher. */
bool injector_refuses(const json_t *pod, const struct options *options,
                      const struct namespace_facts *facts, const struct agent_settings *settings,
                      json_t *findings);
