#include "gpu/analysis.h"

#include "gpu/startup.h"

#include <string.h>

enum {
    MAX_CREDITED_DEPTH = 64,
};

void analysis_init(struct analysis *analysis)
{
    *analysis = (struct analysis){ 0 };
    devices_init(&analysis->devices);
    devices_init(&analysis->steady);
}

void analysis_free(struct analysis *analysis)
{
    struct totals *all[] = { &analysis->classes, &analysis->kernels,
                             &analysis->copies,  &analysis->ranges,
                             &analysis->calls,   &analysis->syncs,
                             &analysis->shapes,  &analysis->collectives.totals };
    for (size_t i = 0; i < ARRAY_LENGTH(all); i++)
        totals_free(all[i]);
    catalog_free(&analysis->catalog);
    classifier_free(&analysis->classifier);
    devices_free(&analysis->devices);
    devices_free(&analysis->steady);
    steps_free(&analysis->steps);
}

static struct total *range_total(struct analysis *analysis, const struct cpu_event *range)
{
    return totals_at(&analysis->ranges, range->name, range->is_operator);
}

/* NULL if the trace does not have them. */
static struct total *shapes_total(struct analysis *analysis, const struct cpu_event *range)
{
    return range->link ? totals_at(&analysis->shapes, range->name, range->link - 1) : NULL;
}

static bool is_within_itself(const struct trace *trace, const struct cpu_event *range)
{
    uint32_t around = range->parent;
    for (int depth = 0; around != TRACE_NONE && depth < MAX_CREDITED_DEPTH; depth++) {
        if (trace->cpu[around].name == range->name)
            return true;
        around = trace->cpu[around].parent;
    }
    return false;
}

static void add_range(struct analysis *analysis, const struct trace *trace,
                      const struct cpu_event *range)
{
    double ns = (double)(range->end_ns - range->start_ns);
    struct total *total = range_total(analysis, range);
    total->count++;
    total->self_ns += ns;
    total->ns += is_within_itself(trace, range) ? 0 : ns;
    if ((total = shapes_total(analysis, range))) {
        total->count++;
        total->self_ns += ns;
    }
    if (range->kind != CPU_RANGE || range->parent == TRACE_NONE)
        return;
    const struct cpu_event *parent = &trace->cpu[range->parent];
    int64_t end_ns = range->end_ns < parent->end_ns ? range->end_ns : parent->end_ns;
    range_total(analysis, parent)->self_ns -= (double)(end_ns - range->start_ns);
    if ((total = shapes_total(analysis, parent)))
        total->self_ns -= (double)(end_ns - range->start_ns);
}

static void add_call(struct analysis *analysis, const struct trace *trace,
                     const struct cpu_event *call)
{
    double ns = (double)(call->end_ns - call->start_ns);
    struct total *total = totals_at(&analysis->calls, call->name, call->kind);
    total->count++;
    total->ns += ns;
    if (call->kind != CPU_CUDA_CALL ||
        !strstr(catalog_name(trace->catalog, call->name), "Synchronize"))
        return;
    uint32_t range = call->parent == TRACE_NONE ? TRACE_NONE : trace->cpu[call->parent].name;
    total = totals_at(&analysis->syncs, call->name, range);
    total->count++;
    total->ns += ns;
}

static void add_copy(struct analysis *analysis, const struct trace *trace,
                     const struct gpu_event *copy)
{
    const struct cpu_event *call = copy->launch == TRACE_NONE ? NULL : &trace->cpu[copy->launch];
    const char *name = call ? catalog_name(trace->catalog, call->name) : "";
    /* The other launches of copies are graphs'. */
    bool is_own_call = strstr(name, "Memcpy") || strstr(name, "Memset");
    bool blocks = is_own_call && !strstr(name, "Async");
    struct total *total =
        totals_at(&analysis->copies, copy->name,
                  (copy->is_pageable ? COPY_PAGEABLE : 0) | (blocks ? COPY_BLOCKING : 0));
    total->count++;
    total->bytes += (double)copy->bytes;
    total->gpu_ns += (double)(copy->end_ns - copy->start_ns);
    /* One call can make several copies. */
    if (call && is_own_call && total->stamp != copy->launch + 1)
        total->ns += (double)(call->end_ns - call->start_ns);
    total->stamp = copy->launch + 1;
}

static void add_kernel(struct analysis *analysis, const struct gpu_event *kernel)
{
    uint32_t class = classifier_class(&analysis->classifier, &analysis->catalog, kernel);
    struct total *totals[] = { totals_at(&analysis->classes, class, 0),
                               totals_at(&analysis->kernels, kernel->full_name, class) };
    for (size_t i = 0; i < ARRAY_LENGTH(totals); i++) {
        totals[i]->count++;
        totals[i]->gpu_ns += (double)(kernel->end_ns - kernel->start_ns);
    }
}

/* GPU time goes to the ranges that the CPU was in when it queued the work. */
static void credit_ranges(struct analysis *analysis, const struct trace *trace,
                          const struct gpu_event *event, size_t stamp)
{
    double ns = (double)(event->end_ns - event->start_ns);
    uint32_t around = event->launch == TRACE_NONE ? TRACE_NONE : trace->cpu[event->launch].parent;
    struct total *shapes =
        around == TRACE_NONE ? NULL : shapes_total(analysis, &trace->cpu[around]);
    if (shapes)
        shapes->self_gpu_ns += ns;
    for (int depth = 0; around != TRACE_NONE && depth < MAX_CREDITED_DEPTH; depth++) {
        struct total *total = range_total(analysis, &trace->cpu[around]);
        total->self_gpu_ns += depth == 0 ? ns : 0;
        total->gpu_ns += total->stamp == stamp ? 0 : ns;
        total->stamp = stamp;
        around = trace->cpu[around].parent;
    }
}

void analysis_add(struct analysis *analysis, const struct trace *trace, struct profile *samples)
{
    /* Start-up may outlast the first slices. */
    bool is_starting = analysis->gpu_events[GPU_KERNEL] + analysis->gpu_events[GPU_GRAPH] == 0;
    int64_t steady_ns = is_starting ? startup_end_ns(trace) : trace->start_ns;
    if (steady_ns > trace->start_ns)
        analysis->startup_ns = analysis->window_ns + (double)(steady_ns - trace->start_ns);
    analysis->window_ns += (double)(trace->end_ns - trace->start_ns);
    for (size_t i = 0; i < trace->cpu_count; i++) {
        const struct cpu_event *event = &trace->cpu[i];
        analysis->cpu_events[event->kind]++;
        if (event->kind == CPU_RANGE || event->kind == CPU_LOOSE_RANGE)
            add_range(analysis, trace, event);
        else
            add_call(analysis, trace, event);
    }
    size_t stamp = 0;
    for (size_t kind = 0; kind < ARRAY_LENGTH(analysis->gpu_events); kind++)
        stamp += analysis->gpu_events[kind];
    for (size_t i = 0; i < trace->gpu_count; i++) {
        const struct gpu_event *event = &trace->gpu[i];
        analysis->gpu_events[event->kind]++;
        if (event->kind == GPU_COPY || event->kind == GPU_MEMSET)
            add_copy(analysis, trace, event);
        else
            add_kernel(analysis, event);
        credit_ranges(analysis, trace, event, ++stamp);
    }
    devices_add(&analysis->devices, trace, trace->start_ns, &analysis->classifier, samples);
    if (analysis->startup_ns > 0)
        devices_add(&analysis->steady, trace, steady_ns, &analysis->classifier, samples);
    steps_add(&analysis->steps, trace);
}
