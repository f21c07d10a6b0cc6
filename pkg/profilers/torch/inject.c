#include "profilers/torch/inject.h"

#include "admission/agent_spec.h"
#include "admission/container.h"
#include "admission/privilege.h"
#include "api/pod.h"
#include "api/protocol.h"
#include "base/memory.h"
#include "diagnose/finding.h"
#include "profilers/torch/volume.h"

#include <math.h>

#define MAX_TRACE_BYTES (UINT64_C(8) << 30)

static bool refuses(const json_t *pod, const struct options *options,
                    const struct namespace_facts *facts, const struct agent_settings *settings,
                    json_t *findings)
{
    (void)settings;
    const char *reason = injector_obstacle(pod, options, facts);
    if (reason)
        findings_add(findings, "TorchUnavailable", "the pod cannot be prepared, as %s", reason);
    return reason != NULL;
}

/* The privilege that a sidecar for `cpu` would get from the pod's start, or NULL if it would get
 * none. A trace needs no sampler, so after any refusal the pod does without. */
static const char *level_for_sampler(const json_t *pod, const struct options *options,
                                     const struct namespace_facts *facts,
                                     const struct agent_settings *settings)
{
    struct options sampled = options_default();
    sampled.inject = options->inject;
    AUTO_FREE char *hazard = policy_sidecar_hazard(pod, &sampled, &facts->creation);
    bool is_wanted =
        json_true_at(pod, "spec", "shareProcessNamespace") || policy_prefers_sidecar(pod, &sampled);
    /* Within a limit for the whole pod, it would take the workload's memory. */
    return is_wanted && !hazard && !facts->creation.refusals &&
                   !json_at(pod, "spec", "resources", "limits", "memory") &&
                   !policy_sidecar_obstacle(pod, &sampled, facts)
               ? privilege_for_sidecar(facts, settings)
               : NULL;
}

/* The volume counts towards the pod's limit, past which it is evicted. */
static double room_for_traces(const json_t *workload)
{
    double limit = quantity_value(json_at(workload, "resources", "limits", "ephemeral-storage"));
    return limit > 0 ? fmin(limit / 4, MAX_TRACE_BYTES) : MAX_TRACE_BYTES;
}

static struct injection inject(const json_t *pod, const struct options *options, json_t *resources,
                               const struct namespace_facts *facts,
                               const struct agent_settings *settings)
{
    json_t *agent = agent_spec_sidecar(pod, options, resources, facts, settings);
    struct injection spec = { .init_containers = json_pack("[o]", agent),
                              .warnings = json_array() };
    injection_copy_workload(&spec, pod, options->container);
    container_mount_shared_volume(spec.workload);
    container_add_variable(spec.workload, TORCH_ENV_FOLDER, json_string(AGENT_VOLUME_PATH));
    container_load_library(spec.workload, AGENT_VOLUME_PATH "/" TORCH_LIBRARY);

    double room = room_for_traces(spec.workload);
    container_add_variable(agent, AGENT_ENV_STAGES, json_string(profiler_name(PROFILER_TORCH)));
    container_add_variable(agent, TORCH_ENV_LIMIT, json_textf("%.0f", room));
    struct agent_settings enlarged = *settings;
    enlarged.volume_bytes += 2 * (uint64_t)room; /* a trace's size is only estimated */
    spec.volumes = agent_spec_volumes(&enlarged);

    const char *level = level_for_sampler(pod, options, facts, settings);
    if (level) {
        struct status_privilege privilege =
            privilege_new(level, pod, options->container, facts, settings);
        agent_spec_grant(agent, spec.workload, &privilege);
        container_add_variable(agent, TORCH_ENV_SAMPLES, json_string("true"));
        spec.shares_processes = true;
    }
    return spec;
}

const struct injector torch_injector = {
    .refuses = refuses,
    .inject = inject,
    .sidecars = 1,
    .tries = 2, /* with the sampler, and without */
};
