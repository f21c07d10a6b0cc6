/* What the sampler is to record, and where its segments go. */
#pragma once

#include "api/options.h"
#include "base/cancel.h"
#include "profile/segment.h"
#include "sampler/budget.h"

#include <sys/types.h>

/* One of the two. `process` in the options narrows it further. */
struct sampler_target {
    pid_t pid;             /* this process and its descendants */
    const char *container; /* this container's processes in a shared PID namespace */
};

struct sampler_config {
    struct options options;
    struct sampler_target target;
    /* `target.pid` is a child that waits to exec: what it does until then is left out. */
    bool target_awaits_exec;
    /* When the capture was asked for, on the wall clock; 0 is now. The delay counts from then
     * or from the target's start, whichever is later, and the timeout from now. */
    int64_t requested_ms;
    uint64_t memory_limit_bytes;    /* to stay below; 0 is our cgroup's limit, if it has one */
    const struct shared_room *room; /* optional */
    const struct cancel *stop;      /* ends the window early, within 100 ms, keeping what it has */

    /* Optional. Once: a target that starts now will be seen, or else nothing can be sampled. */
    void (*on_armed)(void *context);
    /* Optional. Once, when the window opens. */
    void (*on_started)(void *context);
    /* The last segment has an end reason; the others have NULL. After -1 that segment's number is
     * used again by a last one, which has no samples and reports the error as a finding. */
    int (*on_segment)(void *context, uint32_t number, const void *bytes, size_t size,
                      const char *end_reason, struct error *err);
    /* Optional. It is called in place of on_segment, with the segment not yet encoded. */
    int (*on_profile)(void *context, const struct segment_info *info, const struct profile *profile,
                      struct error *err);
    void *context;
};
