#include "admission/injector.h"

#include "admission/collisions.h"
#include "diagnose/finding.h"

bool injector_refuses(const json_t *pod, const struct options *options,
                      const struct namespace_facts *facts, const struct agent_settings *settings,
                      json_t *findings)
{
    const struct injector *injector = injectors[options->profiler];
    if (!injector) {
        findings_add(findings, "InvalidOption", "podprof cannot prepare a pod for %s",
                     profiler_name(options->profiler));
        return true;
    }
    return policy_refuses(pod, facts, settings, findings) ||
           injector->refuses(pod, options, facts, settings, findings);
}

const char *injector_obstacle(const json_t *pod, const struct options *options,
                              const struct namespace_facts *facts)
{
    const json_t *workload =
        json_find(json_at(pod, "spec", "containers"), "name", options->container);
    if (facts->image_blocked)
        return "podprof's image could not be pulled in this namespace";
    if (options->inject == INJECT_EPHEMERAL)
        return "this profile needs a sidecar, and inject is ephemeral";
    if (!workload)
        return "the container is an init container";
    if (collides_with_sidecar(pod) || collides_with_mount(workload))
        return INJECTOR_COLLISION;
    return NULL;
}

void injection_copy_workload(struct injection *injection, const json_t *pod, const char *name)
{
    const json_t *containers = json_at(pod, "spec", "containers");
    const json_t *workload = json_find(containers, "name", name);
    while (json_array_get(containers, injection->workload_index) != workload)
        injection->workload_index++;
    injection->workload = json_deep_copy(workload);
}
