#include "api/launcher.h"

#include "api/protocol.h"
#include "base/text.h"

const struct profiler_descriptor *launcher_after(const struct profiler_descriptor *profiler)
{
    for (enum profiler id = profiler ? profiler->id + 1 : PROFILER_NONE; id < PROFILER_COUNT; id++)
        if (profiler_describe(id)->launcher)
            return profiler_describe(id);
    return NULL;
}

static const char *container_with_volume(const json_t *pod)
{
    size_t index;
    json_t *container;
    json_array_foreach(json_at(pod, "spec", "containers"), index, container)
        if (json_find(json_at(container, "volumeMounts"), "mountPath", AGENT_VOLUME_PATH))
            return json_text_at(container, "name");
    return NULL;
}

const struct profiler_descriptor *pod_launcher(const json_t *pod)
{
    const json_t *sidecars = json_at(pod, "spec", "initContainers");
    const json_t *variables = json_at(json_find(sidecars, "name", AGENT_SIDECAR_NAME), "env");
    const char *staged = json_text_at(json_find(variables, "name", AGENT_ENV_STAGES), "value");
    for (const struct profiler_descriptor *each = NULL; (each = launcher_after(each));)
        if ((text_equal(staged, each->name) ||
             json_find(sidecars, "name", each->launcher->sidecar)) &&
            container_with_volume(pod))
            return each;
    return NULL;
}

const char *pod_launcher_removal(const json_t *pod, const struct launcher_descriptor *launcher)
{
    return launcher->sidecar
               ? json_text_at(pod, "metadata", "annotations", launcher->removed_annotation)
               : NULL;
}

const char *pod_launched_container(const json_t *pod)
{
    return pod_launcher(pod) ? container_with_volume(pod) : NULL;
}

bool launcher_is_sidecar(const char *container)
{
    for (const struct profiler_descriptor *each = NULL; (each = launcher_after(each));)
        if (text_equal(container, each->launcher->sidecar))
            return true;
    return false;
}

bool launcher_is_removal_note(const char *annotation)
{
    for (const struct profiler_descriptor *each = NULL; (each = launcher_after(each));)
        if (text_equal(annotation, each->launcher->removed_annotation))
            return true;
    return false;
}
