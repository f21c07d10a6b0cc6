#include "gpu/verdict.h"

#include "base/buffer.h"
#include "base/text.h"
#include "causes/cause.h"
#include "causes/causes.h"
#include "diagnose/finding.h"
#include "profile/label.h"

#include <math.h>
#include <stdio.h>

#define COMPUTE_BOUND_PERCENT 70
/* Of the window. Anything less is not worth the reader's attention. */
#define NOTABLE_PERCENT 5
#define LEAST_PERCENT 0.001
#define UNEVEN_PERCENT 15
#define SLOW_STEP_FACTOR 1.5

enum {
    MAX_NAME = 80,
};

#define number_at(...) json_number_value(json_at(__VA_ARGS__))

struct phrase {
    char text[MAX_NAME + 16];
};

static struct phrase duration(double seconds)
{
    struct phrase phrase;
    double scaled = seconds >= 1 ? seconds : seconds >= 1e-3 ? seconds * 1e3 : seconds * 1e6;
    snprintf(phrase.text, sizeof phrase.text, "%.*f %s",
             scaled >= 100  ? 0
             : scaled >= 10 ? 1
                            : 2,
             scaled,
             seconds >= 1      ? "s"
             : seconds >= 1e-3 ? "ms"
                               : "µs");
    return phrase;
}

static struct phrase percent(double value)
{
    struct phrase phrase = { "under 0.1%" };
    if (value > 99.9 && value < 100)
        snprintf(phrase.text, sizeof phrase.text, "over 99.9%%");
    else if (value >= 0.05 || value == 0)
        snprintf(phrase.text, sizeof phrase.text, "%.*f%%",
                 value < 10 || (value > 99 && value < 100) ? 1 : 0, value);
    return phrase;
}

static struct phrase size(double bytes)
{
    static const char *const units[] = { "B", "kB", "MB", "GB", "TB" };
    struct phrase phrase;
    size_t unit = 0;
    for (; bytes >= 999.5 && unit + 1 < ARRAY_LENGTH(units); unit++)
        bytes /= 1000;
    snprintf(phrase.text, sizeof phrase.text, "%.3g %s", bytes, units[unit]);
    return phrase;
}

static struct phrase name(const json_t *value)
{
    struct phrase phrase;
    AUTO_FREE char *text = label_short(json_string_value(value), MAX_NAME);
    snprintf(phrase.text, sizeof phrase.text, "%s", text);
    return phrase;
}

static const json_t *first(const json_t *summary, const char *key)
{
    return json_array_get(json_at(summary, key), 0);
}

static const json_t *last(const json_t *array)
{
    return json_array_get(array, json_array_size(array) - 1);
}

static bool is_notable(const json_t *summary, double seconds)
{
    return seconds > 0 && 100 * seconds >= NOTABLE_PERCENT * number_at(summary, "tracedSeconds");
}

static void tell_compute(const json_t *summary, struct buffer *out)
{
    const json_t *class = first(summary, "kernelClasses"), *kernel = first(summary, "kernels");
    if (text_equal(json_text_at(class, "name"), "other"))
        buffer_printf(out, "The top kernel has %s of kernel time: %s",
                      percent(number_at(kernel, "percent")).text,
                      name(json_at(kernel, "name")).text);
    else if (class)
        buffer_printf(out,
                      "The largest class of kernels is %s, with %s of kernel time. The top "
                      "kernel has %s: %s",
                      json_text_at(class, "name"), percent(number_at(class, "percent")).text,
                      percent(number_at(kernel, "percent")).text,
                      name(json_at(kernel, "name")).text);
    if (json_integer_at(summary, "events", "graphs") > 0)
        buffer_append_text(out,
                           ". Add cuda-graphs to the trace option to see the kernels in graphs.");
}

static void tell_communication(const json_t *summary, struct buffer *out)
{
    double all = number_at(summary, "gpuTime", "communicationPercent");
    double hidden = number_at(summary, "gpuTime", "computeWithCommunicationPercent");
    if (all >= 1)
        buffer_printf(out,
                      "Communication runs for %s of the time, and compute hides %s of it. It "
                      "includes waiting for the other ranks.",
                      percent(all).text, percent(100 * hidden / all).text);
}

static void tell_copies(const json_t *summary, struct buffer *out)
{
    const json_t *top = first(summary, "copies");
    double seconds = number_at(top, "gpuSeconds"), bytes = number_at(top, "bytes");
    if (number_at(summary, "gpuTime", "copyPercent") >= NOTABLE_PERCENT && seconds > 0)
        buffer_printf(out, "Copies run for %s of the time. %s of that is %s: %s at %s/s%s.",
                      percent(number_at(summary, "gpuTime", "copyPercent")).text,
                      percent(number_at(top, "percent")).text, json_text_at(top, "name"),
                      size(bytes).text, size(bytes / seconds).text,
                      json_true_at(top, "pageable") ? ", in pageable memory" : "");
}

static void append_place(struct buffer *out, const json_t *span)
{
    const json_t *range = last(json_at(span, "ranges")), *leaf = last(json_at(span, "stack"));
    const json_t *place = json_at(span, "place");
    bool in_call = number_at(span, "callPercent") >= 25;
    leaf = place ? NULL : leaf;
    if (range || in_call || leaf || place)
        buffer_append_text(out, ", while the CPU was in ");
    AUTO_FREE char *where = place ? cause_place_text(place) : NULL;
    if (place)
        buffer_printf(out, "%s%s", where, range || in_call ? ", in " : "");
    if (range)
        buffer_printf(out, "the range \"%s\"%s", name(range).text, in_call || leaf ? ", in " : "");
    if (in_call)
        buffer_printf(out, "%s for %s of it", name(json_at(span, "call")).text,
                      percent(number_at(span, "callPercent")).text);
    else if (leaf)
        buffer_append_text(out, name(leaf).text);
    buffer_append_text(out, ".");
}

static void tell_launches(const json_t *summary, struct buffer *out)
{
    const json_t *worst = first(summary, "launchBound");
    double share = number_at(summary, "gpuTime", "launchBoundPercent");
    if (share < NOTABLE_PERCENT)
        return;
    buffer_printf(out,
                  "For %s of the time the GPU runs dry between short kernels; fuse them or use "
                  "CUDA graphs. The worst stretch has %lld operations in %s",
                  percent(share).text, (long long)json_integer_at(worst, "operations"),
                  duration(number_at(worst, "seconds")).text);
    append_place(out, worst);
}

static void tell_gaps(const json_t *summary, struct buffer *out)
{
    const json_t *time = json_at(summary, "gpuTime"), *gap = first(summary, "idleGaps");
    if (!gap ||
        number_at(time, "idlePercent") - number_at(time, "launchBoundPercent") < NOTABLE_PERCENT)
        return;
    buffer_printf(out, "The longest idle gap is %s, on GPU %lld at %.3f s",
                  duration(number_at(gap, "seconds")).text, (long long)json_integer_at(gap, "gpu"),
                  number_at(gap, "startSeconds"));
    append_place(out, gap);
}

static void tell_slow_copies(const json_t *summary, struct buffer *out)
{
    static const char *const kinds[][3] = {
        { "pageableCopies", "Copies of pageable memory", "pin the host memory" },
        { "blockingCopies", "Blocking copies and memsets", "use the Async calls" },
    };
    for (size_t i = 0; i < ARRAY_LENGTH(kinds); i++) {
        const json_t *sum = json_at(summary, kinds[i][0]);
        if (is_notable(summary, number_at(sum, "cpuSeconds")))
            buffer_printf(out, "%s%s hold the CPU for %s (%lld of them); %s.", out->size ? " " : "",
                          kinds[i][1], duration(number_at(sum, "cpuSeconds")).text,
                          (long long)json_integer_at(sum, "count"), kinds[i][2]);
    }
}

static void tell_syncs(const json_t *summary, struct buffer *out)
{
    const json_t *top = first(summary, "syncCalls");
    double seconds = number_at(summary, "synchronising", "cpuSeconds");
    if (!is_notable(summary, seconds))
        return;
    buffer_printf(out, "CPU threads wait %s in synchronising calls, the largest part in %s",
                  duration(seconds).text, name(json_at(top, "name")).text);
    if (json_text_at(top, "range"))
        buffer_printf(out, " within \"%s\"", name(json_at(top, "range")).text);
    buffer_append_text(out, ".");
}

static void tell_imbalance(const json_t *summary, struct buffer *out)
{
    const json_t *least = first(summary, "gpus"), *most = least;
    size_t index;
    json_t *gpu;
    json_array_foreach(json_at(summary, "gpus"), index, gpu) {
        least = number_at(gpu, "computePercent") < number_at(least, "computePercent") ? gpu : least;
        most = number_at(gpu, "computePercent") > number_at(most, "computePercent") ? gpu : most;
    }
    if (number_at(most, "computePercent") - number_at(least, "computePercent") >= UNEVEN_PERCENT)
        buffer_printf(out,
                      "The load is uneven: GPU %lld computes for %s of the time, GPU %lld for %s.",
                      (long long)json_integer_at(most, "gpu"),
                      percent(number_at(most, "computePercent")).text,
                      (long long)json_integer_at(least, "gpu"),
                      percent(number_at(least, "computePercent")).text);
}

static void tell_steps(const json_t *summary, struct buffer *out)
{
    const json_t *steps = json_at(summary, "steps");
    double median = number_at(steps, "medianSeconds"), slowest = number_at(steps, "maxSeconds");
    if (!json_is_object(steps))
        return;
    buffer_printf(out, "A step (\"%s\") takes %s, the median of %lld",
                  name(json_at(steps, "range")).text, duration(median).text,
                  (long long)json_integer_at(steps, "count"));
    if (slowest > SLOW_STEP_FACTOR * median)
        buffer_printf(out, "; the slowest takes %s", duration(slowest).text);
    buffer_append_text(out, ".");
}

static void tell_cpu(const json_t *summary, struct buffer *out)
{
    const json_t *function = first(summary, "topSelf"), *call = first(summary, "osCalls");
    if (json_is_object(json_at(summary, "gpuTime")))
        return;
    if (function)
        buffer_printf(out, "The top function is %s, with %s of the CPU samples.%s",
                      name(json_at(function, "name")).text,
                      percent(number_at(function, "selfPercent")).text, call ? " " : "");
    if (call)
        buffer_printf(out, "The top OS call is %s, with %s.", name(json_at(call, "name")).text,
                      duration(number_at(call, "cpuSeconds")).text);
}

typedef void teller(const json_t *summary, struct buffer *out);

static const struct bottleneck {
    const char *name;
    const char *opening;
    teller *tell;
} bottlenecks[] = {
    { "compute", "Compute-bound", tell_compute },
    { "communication", "Held up by communication", tell_communication },
    { "copies", "Held up by copies", tell_copies },
    { "launches", "Launch-bound", tell_launches },
    { "cpu", "Waiting for the CPU", tell_gaps }, /* not a profiler */
};

/* Unless the GPUs mostly compute, it is the largest of the four ways in which they do not. */
static const struct bottleneck *find_bottleneck(const json_t *time)
{
    double launches = number_at(time, "launchBoundPercent");
    const double losses[ARRAY_LENGTH(bottlenecks)] = {
        0,
        number_at(time, "exposedCommunicationPercent"),
        number_at(time, "exposedCopyPercent"),
        launches,
        number_at(time, "idlePercent") - launches,
    };
    size_t worst = 0;
    for (size_t i = 1; i < ARRAY_LENGTH(losses); i++)
        worst = losses[i] > losses[worst] ? i : worst;
    return &bottlenecks[number_at(time, "computePercent") >= COMPUTE_BOUND_PERCENT ? 0 : worst];
}

static void judge_gpus(const json_t *summary, const struct bottleneck *bottleneck,
                       struct buffer *out)
{
    const json_t *time = json_at(summary, "gpuTime");
    size_t count = json_array_size(json_at(summary, "gpus"));
    double communication = number_at(time, "exposedCommunicationPercent");
    double copies = number_at(time, "exposedCopyPercent");
    buffer_append_text(out, bottleneck->opening);
    if (json_at(summary, "startupSeconds"))
        buffer_printf(out, " after %s of start-up",
                      duration(number_at(summary, "startupSeconds")).text);
    buffer_printf(out, ": of %s%s, the ", json_at(summary, "startupSeconds") ? "the next " : "",
                  duration(number_at(summary, "tracedSeconds")).text);
    if (count > 1)
        buffer_printf(out, "%zu GPUs spend ", count);
    else
        buffer_append_text(out, "GPU spends ");
    /* The shares are rounded, and some work has run. */
    double least_compute = json_integer_at(time, "kernels") > 0 ? LEAST_PERCENT : 0;
    buffer_printf(out, "%s computing",
                  percent(fmax(number_at(time, "computePercent"), least_compute)).text);
    if (communication >= 1)
        buffer_printf(out, ", %s only communicating", percent(communication).text);
    if (copies >= 1)
        buffer_printf(out, ", %s only copying", percent(copies).text);
    buffer_printf(out, " and %s idle.",
                  percent(fmin(number_at(time, "idlePercent"), 100 - LEAST_PERCENT)).text);
}

static void judge_cpu(const json_t *summary, struct buffer *out)
{
    const json_t *error = json_find(json_at(summary, "findings"), "severity", SEVERITY_ERROR);
    const json_t *range = first(summary, "ranges"), *top = first(summary, "operators");
    double seconds = number_at(summary, "tracedSeconds");
    if (error) {
        buffer_printf(out, "The capture failed (%s).", json_text_at(error, "code"));
        return;
    }
    buffer_printf(out, "No GPU work was traced in %s", duration(seconds).text);
    if (top)
        buffer_printf(out, "; the top operator is %s, with %s", name(json_at(top, "name")).text,
                      duration(number_at(top, "selfCpuSeconds")).text);
    else if (range)
        buffer_printf(out, "; the top range is \"%s\", with %s", name(json_at(range, "name")).text,
                      duration(number_at(range, "cpuSeconds")).text);
    buffer_append_text(out, ".");
}

void gpu_verdict_judge(json_t *whole)
{
    static teller *const tellers[] = {
        tell_communication, tell_copies,    tell_gaps,    tell_launches, tell_slow_copies,
        tell_syncs,         tell_imbalance, tell_compute, tell_steps,    tell_cpu,
    };
    json_auto_t *summary = json_copy(whole);
    json_object_update(summary, json_at(whole, "steady"));
    const json_t *time = json_at(summary, "gpuTime");
    const struct bottleneck *bottleneck = json_is_object(time) ? find_bottleneck(time) : NULL;
    AUTO_BUFFER struct buffer text = { 0 };
    if (bottleneck)
        judge_gpus(summary, bottleneck, &text);
    else
        judge_cpu(summary, &text);
    if (json_true_at(summary, "partial") && number_at(summary, "tracedSeconds") > 0)
        buffer_append_text(&text, " The capture is partial.");
    json_t *evidence = json_array();
    AUTO_FREE char *cause = first(summary, "causes") ? causes_verdict(summary) : NULL;
    if (cause && !bottleneck) {
        json_array_append_new(evidence, json_text(text.data));
        buffer_clear(&text);
    }
    if (cause)
        buffer_printf(&text, "%s%s", text.size ? " " : "", cause);
    json_object_set_new(whole, "verdict", json_text(text.data));
    json_object_set_new(whole, "bottleneck", json_pack("s?", bottleneck ? bottleneck->name : NULL));

    for (size_t i = 0; i < ARRAY_LENGTH(tellers); i++) {
        buffer_clear(&text);
        tellers[i](summary, &text);
        bool leads = bottleneck && bottleneck->tell == tellers[i];
        if (text.size > 0)
            json_array_insert_new(evidence, leads ? 0 : json_array_size(evidence),
                                  json_text(text.data));
    }
    json_array_extend(evidence, json_at(summary, "evidence"));
    json_object_set_new(whole, "evidence", evidence);
}
