/* What every program knows of a profiler. It is data only, so that linking it costs nothing. What a
 * program does for each profiler is in its own table, in tables/, by the same index. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum profiler {
    PROFILER_NONE,
    PROFILER_CPU,
    PROFILER_WALL,
    PROFILER_NSYS,
    PROFILER_TORCH,
    PROFILER_MEMORY,
    PROFILER_COUNT,
};

/* What `profile: "true"` means, and what a dump records with. */
#define PROFILER_DEFAULT PROFILER_CPU
#define PROFILER_DEFAULT_NAME "cpu"
#define PROFILER_OF_DUMPS PROFILER_WALL
/* Whose report a trace of torch.profiler gets, and what a memory incident records with. */
#define PROFILER_OF_KINETO PROFILER_TORCH
#define PROFILER_OF_LEAKS PROFILER_MEMORY

enum raw_form {
    RAW_SEGMENTS, /* our own format, a second or so in each */
    RAW_SLICES,   /* another tool's files, a description of them, and perhaps segments */
};

/* What the weights of a profile's samples add up to. */
enum weight {
    WEIGHT_CPU_TIME,
    WEIGHT_THREAD_TIME, /* running or waiting */
    WEIGHT_BYTES,
};

/* How a pod shows that it was prepared for a profiler, and what is said when it was not. */
struct launcher_descriptor {
    /* The container that copies the launcher into the shared volume. If the agent does that, this
     * is NULL, and so is all else that tells of that container. */
    const char *sidecar;
    const char *image; /* that container's, as a sentence names it */
    /* Gets the failure of a sidecar that had to be replaced. */
    const char *removed_annotation;
    const char *removed_event, *kept_event;
    const char *withheld_code, *needs_new_pod_code, *no_image_code;
};

struct profiler_descriptor {
    enum profiler id;
    const char *name;
    int64_t default_duration_ms;
    /* To a running pod. If not, the pod must have been prepared when it was created. */
    bool attaches;
    enum raw_form raw_form;
    /* Its conversion takes programs that only its own image has, so it always runs in a Job. */
    bool converts_in_own_image;
    enum weight weight;
    bool has_inventories; /* each segment holds all that was found so far, so they do not add up */
    const char *purpose;  /* for the help; may be NULL */
    const struct launcher_descriptor *launcher; /* exactly if it does not attach */
};

const struct profiler_descriptor *profiler_describe(enum profiler profiler);
/* By its exact name, as reports and segments store it; NULL if there is none such. */
const struct profiler_descriptor *profiler_named(const char *name);
const char *profiler_name(enum profiler profiler);
/* All but none, with `last_separator` before the last. The caller frees it. */
char *profiler_names(const char *separator, const char *last_separator, bool with_purposes);
