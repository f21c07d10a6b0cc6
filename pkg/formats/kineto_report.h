/* Makes reports of torch.profiler's traces. */
#pragma once

#include "gpu/stats.h"

/* Whether the folder itself holds a trace. */
bool kineto_is_in_folder(const char *folder);
/* `input` is a trace, or a folder of them. The traces of one rank are the slices of its report.
 * Several ranks each get a report in ranks/, and are merged. */
int kineto_convert(const char *input, const char *output_folder, struct error *err);
/* Over all of the traces. */
int kineto_read_stats(const struct stats_request *request, struct error *err);
