/* How the recording goes. */
#pragma once

#include "controller/capture/planner.h"

bool plan_follow_recording(struct planner *planner);
bool plan_check_agent_start(struct planner *planner);
bool plan_check_agent_end(struct planner *planner);
bool plan_await_acceptance(struct planner *planner);
bool plan_check_deadline(struct planner *planner);

/* Adds a finding for what keeps data from the store, and returns whether that is a quota. */
bool planner_note_delivery(struct planner *planner);
