/* How a report words and scales what its samples weigh. An amount is in seconds or in bytes. */
#pragma once

#include "base/json.h"
#include "profilers/profiler.h"

struct weight_terms {
    const char *name;  /* in summary.json */
    const char *unit;  /* of a period */
    const char *title; /* "CPU time" */
    const char *noun;  /* "time" */
    const char *pprof_type, *pprof_period_type;
};

const struct weight_terms *weight_describe(enum weight weight);
/* The amount that a sample of weight 1 stands for. */
double weight_amount(enum weight weight, int64_t period);

/* "weight" of summary.json. */
json_t *weight_to_json(enum weight weight, int64_t period, uint64_t samples);
/* These also read a summary from before it had that field. The period is within bounds. */
enum weight weight_of_summary(const json_t *summary);
int64_t weight_period_of_summary(const json_t *summary);

/* Samples times their period, or INT64_MAX if that is more. */
int64_t weight_total(uint64_t samples, int64_t period);

struct bytes_text {
    char text[32];
};

/* Such as "1.50 MiB". */
struct bytes_text weight_format_bytes(double bytes);

/* Rounded to hundredths; 0 of a whole that is 0. */
json_t *summary_percent(double part, double whole);
