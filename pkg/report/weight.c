#include "report/weight.h"

#include "base/clock.h"
#include "base/text.h"
#include "profile/segment.h"

#include <math.h>
#include <stdio.h>

#define MAX_PERIOD_NS 1e12
#define PPROF_CPU "cpu"   /* a sample type, not a profiler */
#define PPROF_WALL "wall" /* a sample type, not a profiler */

#define BYTES_NOUN "memory" /* not a profiler */

static const struct weight_terms terms[] = {
    [WEIGHT_CPU_TIME] = { "cpu-time", "nanoseconds", "CPU time", "time", PPROF_CPU, PPROF_CPU },
    [WEIGHT_THREAD_TIME] = { "thread-time", "nanoseconds", "Thread time", "time", PPROF_WALL,
                             PPROF_WALL },
    [WEIGHT_BYTES] = { "bytes", "bytes", "Memory", BYTES_NOUN, "inuse_space", "space" },
};

const struct weight_terms *weight_describe(enum weight weight)
{
    return &terms[weight];
}

double weight_amount(enum weight weight, int64_t period)
{
    return weight == WEIGHT_BYTES ? (double)period : (double)period / SECOND_NS;
}

int64_t weight_total(uint64_t samples, int64_t period)
{
    int64_t total = 0;
    return __builtin_mul_overflow(samples, period, &total) ? INT64_MAX : total;
}

json_t *weight_to_json(enum weight weight, int64_t period, uint64_t samples)
{
    return json_pack("{ss ss sI sI}", "name", terms[weight].name, "unit", terms[weight].unit,
                     "period", (json_int_t)period, "total",
                     (json_int_t)weight_total(samples, period));
}

enum weight weight_of_summary(const json_t *summary)
{
    for (size_t i = 0; i < ARRAY_LENGTH(terms); i++)
        if (text_equal(json_text_at(summary, "weight", "name"), terms[i].name))
            return (enum weight)i;
    return segment_implied_weight(json_text_at(summary, "profiler"));
}

int64_t weight_period_of_summary(const json_t *summary)
{
    bool is_bytes = weight_of_summary(summary) == WEIGHT_BYTES;
    double period = json_number_value(is_bytes ? json_at(summary, "weight", "period")
                                               : json_at(summary, "window", "periodNanoseconds"));
    return (int64_t)fmin(fmax(period, 0), is_bytes ? SEGMENT_MAX_PERIOD_BYTES : MAX_PERIOD_NS);
}

struct bytes_text weight_format_bytes(double bytes)
{
    static const char *const units[] = { "B", "KiB", "MiB", "GiB", "TiB" };
    size_t power = 0;
    for (; bytes >= 1024 && power + 1 < ARRAY_LENGTH(units); power++)
        bytes /= 1024;
    int decimals = power == 0 || bytes >= 100 ? 0 : bytes >= 10 ? 1 : 2;
    struct bytes_text formatted;
    snprintf(formatted.text, sizeof formatted.text, "%.*f %s", decimals, bytes, units[power]);
    return formatted;
}

json_t *summary_percent(double part, double whole)
{
    return json_real(whole > 0 ? round(10000 * part / whole) / 100 : 0);
}
