/* What ran at once on each GPU, and when nothing did. */
#pragma once

#include "gpu/kernel_class.h"

struct device_time {
    double busy_ns[1 << GPU_WORK_COUNT]; /* by the set of activities that ran at once */
    double launch_bound_idle_ns;
    uint64_t launch_bound_stretches;
    uint64_t kernels;
};

struct devices {
    struct device_time *times; /* by the catalog's id */
    size_t count;
    double window_ns;
    json_t *gaps, *stretches; /* the longest, described */
};

void devices_init(struct devices *devices);
void devices_free(struct devices *devices);
/* The time from `from_ns` on. No event may be under way then. */
void devices_add(struct devices *devices, const struct trace *trace, int64_t from_ns,
                 struct classifier *classifier, struct profile *samples);
