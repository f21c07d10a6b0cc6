/* Sorts the segments of a recording into the parts of a stretch, as they are read. */
#pragma once

#include "causes/observations.h"
#include "report/ending.h"
#include "report/stretch.h"

/* Where the recording lies, seen from a stretch. Times are 0 where there is no such segment. */
struct coverage {
    int64_t first_ms, last_ms; /* of what is shown */
    int64_t earlier_ms;        /* the end of the last segment before that */
    int64_t later_ms;          /* the start of the first one after it */
    int64_t gaps_ms;           /* between the first and the last */
    size_t gap_count;
    struct time_range longest_gap;
    bool has_end; /* its last segment says why the recording ended */
};

/* What the rules see of a stretch. It is large, and not to be moved. */
struct stretch_parts {
    struct observations judged, before;
    struct ending last; /* the end of the judged part */
    struct rhythm *rhythm;
    json_t *pace; /* as rhythm_steps gives it, once finished */
};

bool time_range_has(struct time_range range, const struct segment_info *info);

/* Returns whether the segment is shown. */
bool coverage_add(struct coverage *coverage, const struct stretch_spec *spec,
                  const struct segment_info *info);
/* Whether part of the stretch is missing, other than by lying outside the recording. */
bool coverage_has_loss(const struct coverage *coverage, const struct stretch_spec *spec);
/* Adds findings for what is missing. */
void coverage_assess(const struct coverage *coverage, const struct stretch_spec *spec,
                     json_t *findings);
/* Why there is nothing to show. The caller frees it. */
char *coverage_explain_empty(const struct coverage *coverage, const struct stretch_spec *spec);

struct stretch_parts *stretch_parts_new(void);
void stretch_parts_free(struct stretch_parts *parts);
void stretch_parts_add(struct stretch_parts *parts, const struct stretch_spec *spec,
                       const struct profile *segment, const struct segment_info *info);
/* Once, after the last segment. */
void stretch_parts_finish(struct stretch_parts *parts);
