/* Times as people type them, in the caller's local time: 02:55, 2:55pm, yesterday 23:50,
 * 2026-01-31 02:55:10, RFC 3339, 10m ago, now. */
#pragma once

#include "base/error.h"

#include <stdint.h>
#include <time.h>

enum time_form {
    TIME_EXACT,  /* `ms` is on the wall clock */
    TIME_AGO,    /* `ms` is before now */
    TIME_OFFSET, /* `ms` is after the start of a recording */
    TIME_DATED,
    TIME_OF_DAY,
};

struct typed_time {
    enum time_form form;
    int64_t ms;       /* of the last two forms, only the fraction of the second */
    struct tm fields; /* of those two */
    bool has_zone;
    long zone_s; /* east of UTC */
};

/* When clocks are put back, a local time comes twice. Otherwise these are equal. */
struct occurrences {
    int64_t first_ms, last_ms;
};

bool typed_time_parse(const char *text, int64_t now_ms, struct typed_time *time);
/* Of a dated time; or of a time of day, `days` after the day that `near_ms` is in. False if the
 * clocks skipped it, and then it gives about when. */
bool typed_time_find(const struct typed_time *time, int64_t near_ms, int days,
                     struct occurrences *found);

struct local_time_text {
    char text[64];
};

/* "2026-01-31 02:55:00 CET" */
struct local_time_text local_time_format(int64_t wall_ms);
