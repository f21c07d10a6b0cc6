/* A profiler that cannot attach starts the workload under a launcher. This is what a pod's spec
 * shows of that. */
#pragma once

#include "base/json.h"
#include "profilers/profiler.h"

/* The profiler whose launcher the pod has, or NULL. */
const struct profiler_descriptor *pod_launcher(const json_t *pod);
/* Why the launcher's own sidecar had to be replaced, borrowed; or NULL. */
const char *pod_launcher_removal(const json_t *pod, const struct launcher_descriptor *launcher);
/* The name of the container that runs under it, borrowed; or NULL. */
const char *pod_launched_container(const json_t *pod);

/* Whether any launcher has a sidecar, or a `removed_annotation`, of that name. */
bool launcher_is_sidecar(const char *container);
bool launcher_is_removal_note(const char *annotation);
/* Walks the profilers that have a launcher, from NULL to NULL. */
const struct profiler_descriptor *launcher_after(const struct profiler_descriptor *profiler);
