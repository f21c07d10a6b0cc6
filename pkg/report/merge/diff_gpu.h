/* What a comparison of two GPU traces adds to that of their kernels. */
#pragma once

#include "base/buffer.h"
#include "base/json.h"
#include "report/merge/costs.h"

#define GRAPHS_ROW "[CUDA graph]"

/* Whether the summary is of a trace with kernels or graphs. */
bool diff_gpu_applies(const json_t *summary);
/* Adds the time of its kernels, and as one row that of graphs which were traced whole. */
int diff_gpu_add_costs(struct costs *costs, enum side side, const char *folder,
                       const json_t *summary, double scale, struct error *err);
/* Whether their totals are of different amounts of work. */
bool diff_gpu_are_excerpts(const json_t *before, const json_t *after);
/* The time that has left graphs, or entered them if it is negative, and so shows under other names.
 */
double diff_gpu_time_out_of_graphs(const json_t *before, const json_t *after, double after_scale);

/* How much slower the job itself has become. In windows of one length, a job that waits more has
 * less kernel time, so that alone would call it faster. */
struct gpu_pace {
    bool is_known;
    double percent;
    double excused_percent; /* the growth of kernel time that comes of doing more work */
    char sentence[200];
};

struct gpu_pace diff_gpu_pace(const json_t *before, const json_t *after, bool is_per_second);
