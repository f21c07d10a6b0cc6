/* How each profiler records one order. profilers/tables/record.c has the table. */
#pragma once

#include "api/options.h"
#include "base/cancel.h"
#include "profile/segment.h"
#include "sampler/budget.h"

#include <sys/types.h>

/* A finished file of another tool, below the request's folder. */
struct record_slice {
    const char *name; /* in the raw data */
    int fd;           /* borrowed; a regular file, at its start */
    uint64_t size;    /* read no more than this: the workload can still change the file */
    /* Whether the next slice waits behind this one. */
    bool (*has_successor)(const struct record_slice *slice);
    const void *source; /* the recorder's own */
};

struct record_request {
    const char *id;
    struct options options;
    const json_t *spec;   /* optional; a Capture's, for its fields that are not options */
    int64_t requested_ms; /* on the wall clock; 0 is now */
    const char *folder;   /* that is shared with the workload */
    /* The target is this process and its descendants, or with 0 the options' container. */
    pid_t pid;
    bool awaits_exec;               /* what `pid` does until its exec is left out */
    uint64_t memory_limit_bytes;    /* to stay below; 0 is our cgroup's limit */
    const struct shared_room *room; /* optional */
    const struct cancel *stop;      /* ends the window early */

    /* Optional. Once: a target that starts now will be seen. */
    void (*on_armed)(void *context);
    /* Optional. When the window has opened. */
    void (*on_started)(void *context);
    /* For RAW_SEGMENTS. Only the last has an end reason. */
    int (*on_segment)(void *context, uint32_t number, const void *bytes, size_t size,
                      const char *end_reason, struct error *err);
    /* Optional. It is called in place of on_segment, with the segment not yet encoded. */
    int (*on_profile)(void *context, const struct segment_info *info, const struct profile *profile,
                      struct error *err);
    /* For RAW_SLICES, in order. The file is removed after 0. */
    int (*on_slice)(void *context, const struct record_slice *slice, struct error *err);
    /* For RAW_SLICES, last: the file that describes them. */
    int (*on_description)(void *context, const char *name, const char *text, const char *end_reason,
                          struct error *err);
    void *context;
};

struct recorder_ops {
    /* Blocks until the order has ended. Whatever prevents or degrades recording is a finding in the
     * raw data, so this fails only if a callback did. */
    int (*record)(const struct record_request *request, struct error *err);

    /* The rest is for the agent, which gives each order a process of its own. */
    const char *process_name;
    /* Optional. Puts into the shared folder what the workload is about to load. */
    int (*stage)(const char *folder, struct error *err);
    /* Gives up, for good, all that `record` does not need. NULL if `record` does that itself. */
    void (*confine)(const struct record_request *request);
    /* It only passes on what a process in the workload's container records. So it carries on when
     * it is called again after a crash, and killing it would free no memory. */
    bool is_relay;
};

/* NULL for a profiler that cannot be recorded. */
extern const struct recorder_ops *const recorders[PROFILER_COUNT];
