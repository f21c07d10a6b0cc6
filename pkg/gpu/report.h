/* Makes the report of a GPU trace, one slice at a time, so that memory for events does not grow
 * with a capture's length. */
#pragma once

#include "gpu/analysis.h"
#include "gpu/stats.h"
#include "report/output.h"
#include "report/recording.h"

struct gpu_report {
    const char *folder;
    struct recording *recording;
    struct analysis analysis;                /* a trace must be read with its catalog */
    struct stats *stats[STATS_REPORT_COUNT]; /* for the reader to fill */
    json_t *files;                           /* for output_finish */
    struct lanes *lanes;
    struct output timeline_file;
    struct timeline *timeline;
    bool has_begun;
    int64_t length_ns; /* from the first slice's start to the last one's end */
};

/* The folder and the recording stay the caller's. */
void gpu_report_init(struct gpu_report *report, const char *folder, struct recording *recording);
void gpu_report_free(struct gpu_report *report);
/* An earlier report in the folder stays whole until the first file is opened. */
int gpu_report_open_file(struct gpu_report *report, const char *name, struct output *output,
                         struct error *err);
int gpu_report_copy_file(struct gpu_report *report, int fd, const char *name, struct error *err);
/* Puts a slice on the capture's clock, and says in `entry` where it is. `end_ns` is when it ended
 * by the wall clock, or 0 if its own length has to tell. */
int gpu_report_place(struct gpu_report *report, struct trace *trace, int64_t end_ns, json_t *entry,
                     struct error *err);
/* `samples` are the slice's CPU samples, if any, with times as in the trace. */
int gpu_report_add(struct gpu_report *report, const struct trace *trace, struct profile *samples,
                   struct error *err);
/* Writes the summary tables and ends the timeline. Call it before the recording is assessed. */
int gpu_report_end_traces(struct gpu_report *report, struct error *err);
/* The start of summary.json, to which the profiler adds its own fields. */
json_t *gpu_report_begin_summary(const struct gpu_report *report);
/* Adds the analysis to the summary, and writes the other files. `step_range` may be NULL. */
int gpu_report_finish(struct gpu_report *report, json_t *summary, const char *step_range,
                      struct error *err);
