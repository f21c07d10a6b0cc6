#include "gpu/span.h"

#include "causes/origin.h"
#include "gpu/figure.h"
#include "profile/label.h"
#include "report/formats.h"

enum {
    MAX_RANGES = 8,
    MAX_FRAMES = 24,
};

struct share {
    uint32_t name;
    double ns;
    const struct cpu_event *longest;
};

static int64_t overlap_ns(const struct cpu_event *event, const struct span *span)
{
    int64_t start_ns = event->start_ns > span->start_ns ? event->start_ns : span->start_ns;
    int64_t end_ns = event->end_ns < span->end_ns ? event->end_ns : span->end_ns;
    return end_ns - start_ns;
}

/* Keeps the name with the most time in the span so far. `sums` is by name. */
static void count_call(struct share *best, double *sums, const struct cpu_event *call,
                       const struct span *span)
{
    sums[call->name] += (double)overlap_ns(call, span);
    if (sums[call->name] <= best->ns)
        return;
    if (!best->longest || best->name != call->name ||
        overlap_ns(call, span) > overlap_ns(best->longest, span))
        best->longest = call;
    best->name = call->name;
    best->ns = sums[call->name];
}

struct doing {
    /* The innermost range that covers half of the span, or else the one that covers most, if that
     * is over a tenth. */
    const struct cpu_event *range;
    struct share cuda, os;
};

static struct doing look_at(const struct trace *trace, const struct span *span)
{
    struct doing doing = { 0 };
    AUTO_FREE double *sums = xcalloc(trace->catalog->names.count, sizeof *sums);
    uint32_t thread = trace->cpu[span->launch].thread;
    int64_t half_ns = (span->end_ns - span->start_ns) / 2, most_ns = half_ns / 5;
    size_t at = span->launch;
    while (at > 0 && trace->cpu[at - 1].thread == thread)
        at--;
    for (; at < trace->cpu_count; at++) {
        const struct cpu_event *event = &trace->cpu[at];
        if (event->thread != thread || event->start_ns >= span->end_ns)
            break;
        int64_t shared_ns = overlap_ns(event, span);
        if (shared_ns <= 0)
            continue;
        if (event->kind == CPU_CUDA_CALL || event->kind == CPU_OS_CALL) {
            count_call(event->kind == CPU_CUDA_CALL ? &doing.cuda : &doing.os, sums, event, span);
        } else if (shared_ns > half_ns || shared_ns > most_ns) {
            doing.range = event;
            most_ns = shared_ns;
        }
    }
    return doing;
}

/* The thread's commonest stack in the span. */
static uint32_t sampled_stack(const struct profile *samples, uint32_t tid, const struct span *span)
{
    AUTO_FREE uint32_t *counts = xcalloc(profile_stack_count(samples), sizeof *counts);
    uint32_t best = TRACE_NONE;
    for (size_t i = 0; i < profile_sample_count(samples); i++) {
        const struct sample *sample = profile_sample(samples, i);
        if (sample->time_ns < span->start_ns || sample->time_ns > span->end_ns ||
            profile_thread(samples, sample->thread)->tid != tid)
            continue;
        counts[sample->stack]++;
        if (best == TRACE_NONE || counts[sample->stack] > counts[best])
            best = sample->stack;
    }
    return best;
}

static json_t *describe_stack(const struct profile *profile, uint32_t stack)
{
    json_t *list = json_array();
    size_t depth = 0;
    const uint32_t *frames = stack == TRACE_NONE ? NULL : profile_stack(profile, stack, &depth);
    for (size_t i = 0; i < depth && i < MAX_FRAMES; i++) {
        AUTO_FREE char *label = label_frame(profile, frames[i]);
        json_array_insert_new(list, 0, figure_name(label));
    }
    return list;
}

/* The innermost line of the user's own Python, or NULL. */
static json_t *describe_place(const struct profile *profile, uint32_t stack)
{
    size_t depth = 0;
    const uint32_t *frames = stack == TRACE_NONE ? NULL : profile_stack(profile, stack, &depth);
    for (size_t i = 0; i < depth; i++) {
        const struct frame *frame = profile_frame(profile, frames[i]);
        const char *name = profile_string(profile, frame->name);
        const char *file = profile_string(profile, frame->file);
        AUTO_FREE char *package = NULL;
        if (frame->kind == FRAME_PYTHON &&
            origin_find(FRAME_PYTHON, name, file, &package) == ORIGIN_USER)
            return json_pack("{so so sI}", "function", figure_name(name), "file", figure_name(file),
                             "line", (json_int_t)frame->line);
    }
    return NULL;
}

static json_t *describe_ranges(const struct trace *trace, const struct cpu_event *range)
{
    json_t *list = json_array();
    while (range && json_array_size(list) < MAX_RANGES) {
        json_array_insert_new(list, 0, figure_name(catalog_name(trace->catalog, range->name)));
        range = range->parent == TRACE_NONE ? NULL : &trace->cpu[range->parent];
    }
    return list;
}

static void describe_cpu(const struct trace *trace, struct profile *samples,
                         const struct span *span, json_t *to)
{
    const struct trace_thread *thread =
        catalog_thread(trace->catalog, trace->cpu[span->launch].thread);
    struct doing doing = look_at(trace, span);
    /* The driver's OS calls say less than the CUDA call that made them. */
    const struct share *call = doing.os.ns > 2 * doing.cuda.ns ? &doing.os : &doing.cuda;
    double span_ns = (double)(span->end_ns - span->start_ns);
    /* A thread that waits is not sampled, but its long OS calls may have stacks. */
    uint32_t stack = doing.os.ns > span_ns / 2 && trace->read_call_stack
                         ? trace->read_call_stack(trace, doing.os.longest, samples)
                         : TRACE_NONE;
    if (stack == TRACE_NONE && trace->read_stack_during)
        stack = trace->read_stack_during(trace, thread->tid, span->start_ns, span->end_ns, samples);
    if (stack == TRACE_NONE)
        stack = sampled_stack(samples, thread->tid, span);
    json_object_set_new(to, "pid", json_integer(thread->pid));
    json_object_set_new(to, "tid", json_integer(thread->tid));
    json_object_set_new(to, "ranges", describe_ranges(trace, doing.range));
    json_object_set_new(to, "stack", describe_stack(samples, stack));
    json_object_set_new(to, "place", describe_place(samples, stack));
    if (!call->longest)
        return;
    json_object_set_new(to, "call", figure_name(catalog_name(trace->catalog, call->name)));
    json_object_set_new(to, "callPercent",
                        summary_percent(call->ns < span_ns ? call->ns : span_ns, span_ns));
}

json_t *span_describe(const struct trace *trace, struct profile *samples, const struct span *span)
{
    json_t *to = json_pack("{sI so so so sn sn s[] sn sn s[]}", "gpu",
                           (json_int_t)catalog_device(trace->catalog, span->device), "startSeconds",
                           figure_seconds((double)(span->start_ns + trace->offset_ns)), "seconds",
                           figure_seconds((double)(span->end_ns - span->start_ns)), "idleSeconds",
                           figure_seconds((double)span->idle_ns), "pid", "tid", "ranges", "call",
                           "callPercent", "stack");
    if (span->operations > 0)
        json_object_set_new(to, "operations", json_integer((json_int_t)span->operations));
    if (span->launch != TRACE_NONE)
        describe_cpu(trace, samples, span, to);
    return to;
}
