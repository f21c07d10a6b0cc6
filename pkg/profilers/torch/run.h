/* Does for `podprof run` what the webhook and the agent do for a pod. */
#pragma once

#include "base/error.h"
#include "cli/profiler_table.h"

int torch_run_prepare(struct local_launch *launch, struct error *err);
void torch_run_release(struct local_launch *launch);
