/* A summary table from the events of a trace, for a reader that has no tables of its own. */
#pragma once

#include "gpu/stats.h"
#include "gpu/trace.h"

void trace_stats_add(struct stats *stats, const struct trace *trace);
