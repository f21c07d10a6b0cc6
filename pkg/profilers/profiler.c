#include "profilers/profiler.h"

#include "base/buffer.h"
#include "base/clock.h"
#include "base/text.h"

static const struct launcher_descriptor nsys_launcher = {
    .sidecar = "podprof-nsys",
    .image = "the nsys image",
    .removed_annotation = "podprof.dev/nsys-removed",
    .removed_event = "NsysRemoved",
    .kept_event = "NsysNotRemoved",
    .withheld_code = "NsysWithheld",
    .needs_new_pod_code = "NsysNeedsNewPod",
    .no_image_code = "NsysImageUnavailable",
};

static const struct launcher_descriptor torch_launcher = {
    .withheld_code = "TorchWithheld",
    .needs_new_pod_code = "TorchNeedsNewPod",
};

static const struct profiler_descriptor descriptors[PROFILER_COUNT] = {
    [PROFILER_NONE] = { PROFILER_NONE, "none", 30 * SECOND_MS, .attaches = true },
    [PROFILER_CPU] = { PROFILER_CPU, "cpu", 30 * SECOND_MS, .attaches = true,
                       .weight = WEIGHT_CPU_TIME },
    [PROFILER_WALL] = { PROFILER_WALL, "wall", 30 * SECOND_MS, .attaches = true,
                        .purpose = "waiting threads too", .weight = WEIGHT_THREAD_TIME },
    [PROFILER_NSYS] = { PROFILER_NSYS, "nsys", 10 * SECOND_MS, .raw_form = RAW_SLICES,
                        .converts_in_own_image = true, .purpose = "Nsight Systems",
                        .launcher = &nsys_launcher, .weight = WEIGHT_CPU_TIME },
    [PROFILER_TORCH] = { PROFILER_TORCH, "torch", 5 * SECOND_MS, .raw_form = RAW_SLICES,
                         .purpose = "PyTorch's profiler", .launcher = &torch_launcher,
                         .weight = WEIGHT_CPU_TIME },
    [PROFILER_MEMORY] = { PROFILER_MEMORY, "memory", 30 * SECOND_MS, .attaches = true,
                          .purpose = "what took memory", .weight = WEIGHT_BYTES,
                          .has_inventories = true },
};

const struct profiler_descriptor *profiler_describe(enum profiler profiler)
{
    return &descriptors[profiler];
}

const struct profiler_descriptor *profiler_named(const char *name)
{
    for (enum profiler profiler = PROFILER_NONE + 1; profiler < PROFILER_COUNT; profiler++)
        if (text_equal(descriptors[profiler].name, name))
            return &descriptors[profiler];
    return NULL;
}

const char *profiler_name(enum profiler profiler)
{
    return descriptors[profiler].name;
}

char *profiler_names(const char *separator, const char *last_separator, bool with_purposes)
{
    struct buffer names = { 0 };
    for (enum profiler profiler = PROFILER_NONE + 1; profiler < PROFILER_COUNT; profiler++) {
        if (names.size)
            buffer_append_text(&names, profiler + 1 < PROFILER_COUNT ? separator : last_separator);
        buffer_append_text(&names, descriptors[profiler].name);
        if (with_purposes && descriptors[profiler].purpose)
            buffer_printf(&names, " for %s", descriptors[profiler].purpose);
    }
    return buffer_take(&names);
}
