/* The steps of capture_plan, and what they share. Each returns whether the next should run. */
#pragma once

#include "base/clock.h"
#include "base/memory.h"
#include "controller/capture/plan.h"

/* An agent outlives a force-deleted pod by 2 s, and a container's status lags by about 1 s. */
#define DRAIN_MS (5 * SECOND_MS)

struct planner {
    const struct capture_view *view;
    const json_t *pod;
    struct options options;
    struct capture_plan plan;
    json_t *status;   /* the plan's */
    json_t *findings; /* the status's, made anew each time */
    bool needs_new_agent;
};

/* target.c: what is to be recorded. */
bool plan_read_options(struct planner *planner);
bool plan_heed_stop(struct planner *planner);
bool plan_bind_to_pod(struct planner *planner);
bool plan_describe_target(struct planner *planner);
/* launcher.c: whether nsys can record it. */
bool plan_check_launcher(struct planner *planner);
/* sidecar.c: what admission made of the sidecar, and whether the workload waits for us. */
bool plan_note_admission(struct planner *planner);
bool plan_note_sidecar_wait(struct planner *planner);
/* Whether one of the pod's own init containers has yet to end. */
bool planner_awaits_own_init(const struct planner *planner);
/* After a sidecar has failed to start: ends the Capture once the workload is free, or plainly is
 * not. Returns false. */
bool planner_conclude_when_freed(struct planner *planner, const char *sidecar);
/* start.c: why the window opened late, or never. */
bool plan_note_target_start(struct planner *planner);
/* Adds a finding that the Capture will keep. */
void planner_note_wait(struct planner *planner, const char *code, const char *message);
void planner_explain_early_end(struct planner *planner);
/* Returns whether the start cost it part of its window. */
bool planner_judge_start(struct planner *planner);
/* turn.c: when it may be, and by which agent. */
bool plan_check_entry(struct planner *planner);
bool plan_await_target(struct planner *planner);
bool plan_await_turn(struct planner *planner);
bool plan_choose_agent(struct planner *planner);
bool plan_give_order(struct planner *planner);
/* privilege.c: with what rights. */
bool plan_note_limits(struct planner *planner);
bool plan_choose_privilege(struct planner *planner);
bool plan_await_node(struct planner *planner);
/* memory.c: whether the pod has room. The check follows every step, as any may add a container. */
bool plan_note_memory(struct planner *planner);
bool plan_check_memory(struct planner *planner);
bool plan_check_agent_memory(struct planner *planner);
/* follow.c: how it goes. */
bool plan_follow_recording(struct planner *planner);
bool plan_check_agent_start(struct planner *planner);
bool plan_check_agent_end(struct planner *planner);
bool plan_await_acceptance(struct planner *planner);
bool plan_check_deadline(struct planner *planner);

int64_t planner_created_ms(const struct planner *planner);
int64_t planner_recorded_ms(const struct planner *planner, const char *field);
const char *planner_agent(const struct planner *planner);
const char *planner_target(const struct planner *planner);
/* An agent that is in the pod and can take this Capture, or NULL. */
const char *planner_serving_agent(const struct planner *planner);
bool planner_has_sidecar(const struct planner *planner);
bool planner_is_from_annotations(const struct planner *planner);
const json_t *planner_state(const struct planner *planner, const char *container,
                            const char *state);
/* If the time has not come, asks to be woken then. */
bool planner_is_past(struct planner *planner, int64_t time_ms);
/* When a thing was first seen. */
int64_t planner_note_time(struct planner *planner, const char *field);

/* Adds and returns the finding if the workload was killed for memory, evicted, deleted or turned
 * away. */
json_t *planner_explain_end(struct planner *planner);

/* These three return false. */
bool planner_conclude(struct planner *planner, bool partial);
bool planner_end_before_window(struct planner *planner);
/* Fails the Capture once its timeout has passed. */
bool planner_await(struct planner *planner, const char *awaited);
