/* Runs our own sampler over a trace's window. It has a process of its own, which keeps the agent's
 * capabilities and cannot write a file, while its parent can do only the reverse. */
#pragma once

#include "agent/recorder_table.h"

struct companion {
    int commands, answers; /* pipes; -1 once closed, and both if there is no companion */
    bool was_started;
    bool is_sampling;
    uint32_t segments;
};

/* Before the caller gives up its capabilities. It waits for companion_start. */
struct companion companion_fork(const struct record_request *request);
void companion_start(struct companion *companion);
/* Its last segment is still to come. */
void companion_stop(struct companion *companion);
/* Passes on at most one segment. Returns after `timeout_ms` if none comes. */
int companion_wait(struct companion *companion, const struct record_request *request,
                   int timeout_ms, struct error *err);
void companion_free(struct companion *companion);
