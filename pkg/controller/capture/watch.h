/* The steps that only a watch's Capture takes. It serves one run of one container. */
#pragma once

#include "controller/capture/planner.h"

/* One that a pod's annotations made starts only once the pod names it, as that is also what ends
 * it. */
bool plan_await_naming(struct planner *planner);
/* Ends it once its run has ended or it is no longer wanted, and its agent has delivered. */
bool plan_end_watch(struct planner *planner);
bool plan_replace_old_agent(struct planner *planner);
bool plan_follow_watch(struct planner *planner);
bool plan_note_silence(struct planner *planner);
