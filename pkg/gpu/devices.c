#include "gpu/devices.h"

#include "gpu/figure.h"
#include "gpu/span.h"

#include <string.h>

enum {
    LONGEST_KEPT = 10,
    /* After a longer gap, the CPU was doing something other than launching. */
    MAX_LAUNCH_GAP_NS = 250000,
    MIN_STARVED_OPERATIONS = 10,
    MAX_FED_IN_A_ROW = 4,
    MIN_LISTED_GAP_NS = 10000,
};

struct longest {
    struct span spans[LONGEST_KEPT];
    size_t count;
};

struct sweep {
    const struct trace *trace;
    struct device_time *time;
    struct longest *gaps, *stretches;
    int64_t now_ns;
    int64_t until_ns[GPU_WORK_COUNT];
    struct span stretch; /* up to the last starved operation */
    uint64_t starved, fed_in_a_row;
};

static void rank(struct longest *longest, const struct span *span)
{
    size_t at = longest->count;
    while (at > 0 && longest->spans[at - 1].idle_ns < span->idle_ns)
        at--;
    if (at == LONGEST_KEPT)
        return;
    longest->count += longest->count < LONGEST_KEPT;
    memmove(&longest->spans[at + 1], &longest->spans[at], (longest->count - 1 - at) * sizeof *span);
    longest->spans[at] = *span;
}

/* Accounts for the time up to `to_ns`, and returns how much of its end was idle. */
static int64_t advance(struct sweep *sweep, int64_t to_ns)
{
    while (sweep->now_ns < to_ns) {
        unsigned running = 0;
        int64_t next_ns = to_ns;
        for (unsigned activity = 0; activity < GPU_WORK_COUNT; activity++) {
            if (sweep->until_ns[activity] <= sweep->now_ns)
                continue;
            running |= 1U << activity;
            next_ns = sweep->until_ns[activity] < next_ns ? sweep->until_ns[activity] : next_ns;
        }
        int64_t passed_ns = next_ns - sweep->now_ns;
        sweep->now_ns = next_ns;
        if (!running)
            return passed_ns;
        sweep->time->busy_ns[running] += (double)passed_ns;
    }
    return 0;
}

static void end_stretch(struct sweep *sweep)
{
    const struct span *stretch = &sweep->stretch;
    if (sweep->starved >= MIN_STARVED_OPERATIONS &&
        stretch->idle_ns >= (stretch->end_ns - stretch->start_ns) / 2) {
        sweep->time->launch_bound_idle_ns += (double)stretch->idle_ns;
        sweep->time->launch_bound_stretches++;
        rank(sweep->stretches, stretch);
    }
    sweep->starved = sweep->fed_in_a_row = 0;
}

/* An operation is starved if the GPU ran dry before the call that queued it had returned. */
static void follow_launches(struct sweep *sweep, const struct gpu_event *event, int64_t idle_ns)
{
    int64_t dry_ns = event->start_ns - idle_ns;
    bool is_starved = idle_ns > 0 && event->launch != TRACE_NONE &&
                      sweep->trace->cpu[event->launch].end_ns > dry_ns;
    if (idle_ns > MAX_LAUNCH_GAP_NS || (!is_starved && ++sweep->fed_in_a_row > MAX_FED_IN_A_ROW)) {
        end_stretch(sweep);
    } else if (is_starved) {
        if (sweep->starved++ == 0) {
            sweep->stretch =
                (struct span){ dry_ns, .device = event->device, .launch = event->launch };
            sweep->fed_in_a_row = 0;
        }
        sweep->stretch.end_ns = event->end_ns;
        sweep->stretch.idle_ns += idle_ns;
        sweep->stretch.operations += 1 + TAKE_VALUE(sweep->fed_in_a_row, 0);
    }
}

static int64_t advance_over_gap(struct sweep *sweep, int64_t to_ns, uint32_t device,
                                uint32_t launch)
{
    int64_t idle_ns = advance(sweep, to_ns);
    if (idle_ns >= MIN_LISTED_GAP_NS)
        rank(sweep->gaps, &(struct span){ to_ns - idle_ns, to_ns, device, launch, 0, idle_ns });
    return idle_ns;
}

/* Returns the index of the next device's first event. */
static size_t sweep_device(struct classifier *classifier, struct sweep *sweep, uint32_t device,
                           size_t at)
{
    const struct trace *trace = sweep->trace;
    uint32_t launch = TRACE_NONE;
    for (unsigned activity = 0; activity < GPU_WORK_COUNT; activity++)
        sweep->until_ns[activity] = trace->start_ns;
    for (; at < trace->gpu_count && trace->gpu[at].device == device; at++) {
        const struct gpu_event *event = &trace->gpu[at];
        if (event->start_ns < sweep->now_ns)
            continue;
        launch = event->launch == TRACE_NONE ? launch : event->launch;
        follow_launches(sweep, event, advance_over_gap(sweep, event->start_ns, device, launch));
        int64_t *until_ns =
            &sweep->until_ns[classifier_activity(classifier, trace->catalog, event)];
        *until_ns = event->end_ns > *until_ns ? event->end_ns : *until_ns;
        sweep->time->kernels += event->kind == GPU_KERNEL;
    }
    end_stretch(sweep);
    advance_over_gap(sweep, trace->end_ns, device, launch);
    return at;
}

/* Merges a slice's longest spans into the capture's. */
static void keep(json_t *list, const struct longest *longest, const struct trace *trace,
                 struct profile *samples)
{
    size_t at = 0;
    for (size_t i = 0; i < longest->count; i++) {
        json_auto_t *idle = figure_seconds((double)longest->spans[i].idle_ns);
        while (json_real_value(json_at(json_array_get(list, at), "idleSeconds")) >=
                   json_real_value(idle) &&
               at < json_array_size(list))
            at++;
        if (at == LONGEST_KEPT)
            return;
        json_array_insert_new(list, at, span_describe(trace, samples, &longest->spans[i]));
        json_array_remove(list, LONGEST_KEPT);
    }
}

void devices_init(struct devices *devices)
{
    *devices = (struct devices){ .gaps = json_array(), .stretches = json_array() };
}

void devices_free(struct devices *devices)
{
    free(devices->times);
    json_decref(devices->gaps);
    json_decref(devices->stretches);
}

void devices_add(struct devices *devices, const struct trace *trace, int64_t from_ns,
                 struct classifier *classifier, struct profile *samples)
{
    size_t count = trace->catalog->devices.count, at = 0;
    devices->times = xreallocarray(devices->times, count, sizeof *devices->times);
    for (; devices->count < count; devices->count++)
        devices->times[devices->count] = (struct device_time){ 0 };
    devices->window_ns += (double)(trace->end_ns - from_ns);
    struct longest gaps = { 0 }, stretches = { 0 };
    for (uint32_t device = 0; device < count; device++) {
        struct sweep sweep = { trace, &devices->times[device], &gaps, &stretches, from_ns };
        at = sweep_device(classifier, &sweep, device, at);
    }
    keep(devices->gaps, &gaps, trace, samples);
    keep(devices->stretches, &stretches, trace, samples);
}
