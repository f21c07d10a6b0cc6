/* The files of a report. A new format is a function here and a row in report.c. */
#pragma once

#include "report/output.h"
#include "report/recording.h"
#include "report/thread_lanes.h"
#include "report/weight.h"

/* Percentages and seconds are rounded; this keeps them from printing as 33.299999999999997. */
#define REPORT_JSON_REALS JSON_REAL_PRECISION(12)

struct report {
    const struct recording *recording;
    const json_t *summary;
    const char *lanes;                     /* a GPU trace's timeline for the page; else NULL */
    bool omits_stacks;                     /* the samples are for the page alone */
    const struct thread_lanes *rank_lanes; /* a merged report's, in place of its threads' */
};

/* Makes the folder, and removes its manifest, which must not vouch for files being replaced. */
int report_begin(const char *folder, struct error *err);
/* Writes the formats below, and then the manifest of them and of the `files` written before. */
int report_finish(const struct report *report, const char *folder, json_t *files,
                  struct error *err);

void folded_write(const struct report *report, struct output *output);
void pprof_write(const struct report *report, struct output *output);
void summary_write(const struct report *report, struct output *output);
void page_write(const struct report *report, struct output *output);

/* Gives up the rarest stacks until stacks.folded is within its limit. */
void folded_limit(struct tally *tally);
/* The content of summary.json. */
json_t *summary_new(const struct recording *recording);
/* One sentence, from the rest of a summary. */
char *summary_verdict(const json_t *summary);
