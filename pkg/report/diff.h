/* Compares two reports, function by function or GPU kernel by kernel. */
#pragma once

#include "base/json.h"

#include <stdbool.h>

enum diff_basis {
    DIFF_AUTOMATIC, /* per second if a window was cut from a longer run, else per run */
    DIFF_PER_RUN,
    DIFF_PER_SECOND,
};

struct diff_request {
    const char *before, *after;           /* report folders */
    const char *output_folder;            /* may be NULL */
    const char *before_name, *after_name; /* if they go by other names than their folders' */
    enum diff_basis basis;
    bool has_limit;
    double limit_percent;
};

/* The caller owns `*summary`. Its "gate" has "failed" if growth is over the limit. */
int report_diff(const struct diff_request *request, json_t **summary, struct error *err);
