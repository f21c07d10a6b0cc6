/* How a watch's Capture ends. It has no report to wait for. */
#pragma once

#include "controller/capture/planner.h"

/* Ends it, and returns false. `why` is for one that was meant to end; with NULL it had to stop, for
 * the reason that its findings give. */
bool planner_conclude_watch(struct planner *planner, const char *why);
