/* A plan in the making, and what all of its steps ask of it. */
#pragma once

#include "api/watch.h"
#include "base/clock.h"
#include "base/memory.h"
#include "controller/capture/view.h"

/* An agent outlives a force-deleted pod by 2 s, and a container's status lags by about 1 s. */
#define DRAIN_MS (5 * SECOND_MS)

struct planner {
    const struct capture_view *view;
    const json_t *pod;
    struct status set; /* a view of the set's, until the agent has its order */
    struct options options;
    struct watch_options watch;
    const struct profiler_descriptor *profiler;
    struct capture_plan plan;
    struct status *status; /* the plan's */
    json_t *findings;      /* the status's, made anew each time */
    bool needs_new_agent;
};

int64_t planner_created_ms(const struct planner *planner);
const char *planner_agent(const struct planner *planner);
const char *planner_target(const struct planner *planner);
bool planner_is_watch(const struct planner *planner);
bool planner_has_sidecar(const struct planner *planner);
bool planner_is_from_annotations(const struct planner *planner);
const json_t *planner_state(const struct planner *planner, const char *container,
                            const char *state);
/* If the time has not come, asks to be woken then. */
bool planner_is_past(struct planner *planner, int64_t time_ms);
/* Sets a time of the status to now, unless it is set, and returns it. */
int64_t planner_note_time(const struct planner *planner, int64_t *time_ms);
/* Enters the stage, unless the Capture is past it. */
void planner_reach(struct planner *planner, enum stage stage);
/* Does nothing unless it is Undecided. */
void planner_decide_embedded_order(struct planner *planner, enum embedded_order decision);
