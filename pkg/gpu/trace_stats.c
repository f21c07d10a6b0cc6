#include "gpu/trace_stats.h"

#include <string.h>

struct grouping {
    struct stats *stats;
    const struct catalog *catalog;
    uint32_t *groups; /* by a name, plus one */
};

static void add(struct grouping *grouping, uint32_t name, int64_t value)
{
    if (!grouping->groups[name]) {
        const char *text = catalog_name(grouping->catalog, name);
        AUTO_BUFFER struct buffer key = { 0 };
        buffer_append(&key, text, strlen(text) + 1);
        if (stats_report(grouping->stats)->has_style)
            buffer_append(&key, "PushPop", sizeof "PushPop");
        grouping->groups[name] = intern_add(stats_groups(grouping->stats), key.data, key.size) + 1;
    }
    stats_add(grouping->stats, grouping->groups[name] - 1, value);
}

void trace_stats_add(struct stats *stats, const struct trace *trace)
{
    static const enum stats_subject cpu_subjects[] = { [CPU_RANGE] = STATS_RANGES,
                                                       [CPU_LOOSE_RANGE] = STATS_RANGES,
                                                       [CPU_CUDA_CALL] = STATS_CUDA_CALLS,
                                                       [CPU_OS_CALL] = STATS_OS_CALLS };
    const struct stats_report *report = stats_report(stats);
    AUTO_FREE uint32_t *groups = xcalloc(trace->catalog->names.count, sizeof *groups);
    struct grouping grouping = { stats, trace->catalog, groups };
    for (size_t i = 0; report->subject < STATS_KERNELS && i < trace->cpu_count; i++)
        if (cpu_subjects[trace->cpu[i].kind] == report->subject)
            add(&grouping, trace->cpu[i].name, trace->cpu[i].end_ns - trace->cpu[i].start_ns);
    for (size_t i = 0; i < trace->gpu_count; i++) {
        const struct gpu_event *event = &trace->gpu[i];
        int64_t ns = event->end_ns - event->start_ns;
        if (report->subject == STATS_KERNELS && event->kind == GPU_KERNEL)
            add(&grouping, event->full_name, ns);
        else if (report->subject == STATS_MEMORY && event->kind >= GPU_COPY)
            add(&grouping, event->name, report->is_of_bytes ? event->bytes : ns);
    }
}
