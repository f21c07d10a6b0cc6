#include "report/formats.h"

#include "causes/causes.h"
#include "diagnose/finding.h"
#include "profile/label.h"
#include "report/resident.h"
#include "report/weight.h"

enum {
    MAX_NAME = 80,
};

static void append_duration(struct buffer *text, double seconds)
{
    if (seconds >= 7200)
        buffer_printf(text, "%.1f h", seconds / 3600);
    else if (seconds >= 120)
        buffer_printf(text, "%.1f min", seconds / 60);
    else
        buffer_printf(text, seconds >= 1 ? "%.1f s" : "%.2f s", seconds);
}

static void append_top(struct buffer *text, const json_t *function)
{
    AUTO_FREE char *name = label_short(json_text_at(function, "name"), MAX_NAME);
    double percent = json_number_value(json_at(function, "selfPercent"));
    buffer_printf(text, "%s at %.*f%%", name, percent < 10 ? 1 : 0, percent);
}

static void append_activity(struct buffer *text, const json_t *summary)
{
    double duration = json_number_value(json_at(summary, "window", "durationSeconds"));
    double sampled = json_number_value(json_at(summary, "window", "sampledSeconds"));
    long long threads = json_integer_at(summary, "threadCount");
    buffer_printf(text, "%lld thread%s ", threads, threads == 1 ? "" : "s");
    enum weight weight = weight_of_summary(summary);
    if (weight == WEIGHT_BYTES) {
        buffer_printf(
            text, "took %s of memory",
            weight_format_bytes(json_number_value(json_at(summary, "weight", "total"))).text);
    } else if (weight == WEIGHT_THREAD_TIME) {
        buffer_printf(text, "waited for %.0f%% of",
                      json_number_value(json_at(summary, "waitingPercent")));
    } else {
        if (json_find(json_at(summary, "findings"), "code", "CpuTimeMissing"))
            sampled = json_number_value(json_at(summary, "quality", "cpuSeconds"));
        buffer_append_text(text, "used ");
        append_duration(text, sampled);
        buffer_append_text(text, " of CPU");
    }
    bool is_untimed = duration == 0; /* as another tool's stacks may be */
    if (is_untimed && weight != WEIGHT_THREAD_TIME)
        return;
    buffer_append_text(text, weight == WEIGHT_THREAD_TIME ? " " : " in ");
    append_duration(text, is_untimed ? sampled : duration);
}

char *summary_verdict(const json_t *summary)
{
    AUTO_FREE char *cause = resident_verdict(summary) ?: causes_verdict(summary);
    if (cause)
        return xasprintf("%s%s", cause,
                         json_true_at(summary, "partial") ? " This is from a partial capture."
                                                          : "");
    if (json_integer_at(summary, "quality", "samples") == 0) {
        const json_t *error = json_find(json_at(summary, "findings"), "severity", SEVERITY_ERROR);
        return error ? xasprintf("The capture failed (%s) and has no samples.",
                                 json_text_at(error, "code"))
                     : xstrdup("The capture has no samples.");
    }
    struct buffer text = { 0 };
    if (json_true_at(summary, "partial"))
        buffer_append_text(&text, "In this partial capture, ");
    append_activity(&text, summary);

    const json_t *top = json_array_get(json_at(summary, "topSelf"), 0);
    const json_t *python = json_array_get(json_at(summary, "topPython"), 0);
    if (top) {
        buffer_append_text(&text, "; the top function is ");
        append_top(&text, top);
    }
    if (python && !json_equal(json_at(python, "name"), json_at(top, "name"))) {
        buffer_append_text(&text, ", and in Python ");
        append_top(&text, python);
    }
    buffer_append_text(&text, ".");
    return buffer_take(&text);
}
