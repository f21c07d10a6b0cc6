/* The ways in which a plan ends a Capture's recording. */
#pragma once

#include "controller/capture/planner.h"

/* Adds and returns the finding if the workload was killed for memory, evicted, deleted or turned
 * away. */
json_t *planner_explain_end(struct planner *planner);

/* These three return false. */
bool planner_conclude(struct planner *planner, bool partial);
bool planner_end_before_window(struct planner *planner);
/* Fails the Capture once its timeout has passed. A watch has none. */
bool planner_await(struct planner *planner, const char *awaited);
