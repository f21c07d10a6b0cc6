/* Where the GPUs' time went, added up one slice at a time. docs/nsys-reports.md defines each
 * figure. Sums of nanoseconds are doubles, which no input can overflow. */
#pragma once

#include "gpu/collectives.h"
#include "gpu/devices.h"
#include "gpu/steps.h"

enum copy_flag {
    COPY_PAGEABLE = 1,
    COPY_BLOCKING = 2,
};

struct analysis {
    struct catalog catalog;
    struct classifier classifier;
    double window_ns;
    uint64_t cpu_events[CPU_OS_CALL + 1], gpu_events[GPU_MEMSET + 1];
    struct devices devices;
    double startup_ns;
    struct devices steady;          /* the same after start-up, if there was one */
    struct totals classes;          /* by class */
    struct totals kernels;          /* by name and class */
    struct totals copies;           /* by name and copy flags */
    struct totals ranges;           /* by name and whether it is an operator */
    struct totals calls;            /* by name and kind */
    struct totals syncs;            /* by name and the enclosing range's name */
    struct totals shapes;           /* of operators, by name and shapes */
    struct collectives collectives; /* for the reader to fill */
    struct steps steps;
};

void analysis_init(struct analysis *analysis);
void analysis_free(struct analysis *analysis);
/* The trace must have been loaded with the analysis's catalog. */
void analysis_add(struct analysis *analysis, const struct trace *trace, struct profile *samples);
