#include "gpu/report.h"

#include "gpu/figure.h"
#include "gpu/lanes.h"
#include "gpu/summary.h"
#include "gpu/timeline.h"
#include "gpu/verdict.h"
#include "report/formats.h"

#define TIMELINE_FILE "timeline.json.gz"

enum {
    MAX_LANES_SIZE = 3000000,
};

void gpu_report_init(struct gpu_report *report, const char *folder, struct recording *recording)
{
    *report = (struct gpu_report){ folder, recording, .files = json_array(), .lanes = lanes_new() };
    analysis_init(&report->analysis);
    for (size_t i = 0; i < STATS_REPORT_COUNT; i++)
        report->stats[i] = stats_new(&stats_reports[i]);
}

void gpu_report_free(struct gpu_report *report)
{
    analysis_free(&report->analysis);
    for (size_t i = 0; i < STATS_REPORT_COUNT; i++)
        stats_free(report->stats[i]);
    lanes_free(report->lanes);
    timeline_finish(report->timeline);
    output_free(&report->timeline_file);
    json_decref(report->files);
}

int gpu_report_open_file(struct gpu_report *report, const char *name, struct output *output,
                         struct error *err)
{
    if (!report->has_begun && report_begin(report->folder, err) < 0)
        return -1;
    report->has_begun = true;
    AUTO_FREE char *path = xasprintf("%s/%s", report->folder, name);
    return output_open(output, path, err);
}

int gpu_report_copy_file(struct gpu_report *report, int fd, const char *name, struct error *err)
{
    AUTO(output_free) struct output output = { 0 };
    if (gpu_report_open_file(report, name, &output, err) < 0)
        return -1;
    char chunk[1 << 16];
    ssize_t size;
    while ((size = read(fd, chunk, sizeof chunk)) > 0) {
        buffer_append(&output.pending, chunk, (size_t)size);
        output_drain(&output);
    }
    if (size < 0)
        return error_errno(err, errno, "copy %s", name);
    return output_finish(&output, report->files, err);
}

/* A slice that claims to start over a year later is placed right behind the one before. */
int gpu_report_place(struct gpu_report *report, struct trace *trace, int64_t end_ns, json_t *entry,
                     struct error *err)
{
    struct segment_info *whole = &report->recording->whole;
    int64_t ns = trace->end_ns - trace->start_ns, start_ns = report->length_ns, gap_ns = 0;
    int64_t wall_ns = trace->wall_ns;
    if (ns > TRACE_LONGEST_NS - report->length_ns)
        return error_invalid(err, "it is damaged: its events span over a year");
    if (report->recording->segments_read == 0) {
        whole->start_ns = wall_ns;
    } else if (whole->start_ns && wall_ns > whole->end_ns &&
               wall_ns - whole->start_ns < TRACE_LONGEST_NS) {
        gap_ns = wall_ns - whole->end_ns;
        start_ns = wall_ns - whole->start_ns > start_ns ? wall_ns - whole->start_ns : start_ns;
    }
    trace->offset_ns = start_ns - trace->start_ns;
    report->length_ns = start_ns + ns;
    if (whole->start_ns)
        whole->end_ns = end_ns ?: whole->start_ns + report->length_ns;
    json_object_update_new(
        entry, json_pack("{so so so sb}", "startSeconds", figure_seconds((double)start_ns),
                         "seconds", figure_seconds((double)ns), "gapBeforeSeconds",
                         figure_seconds((double)gap_ns), "narrowed", trace->is_narrowed));
    return 0;
}

int gpu_report_add(struct gpu_report *report, const struct trace *trace, struct profile *samples,
                   struct error *err)
{
    if (!report->timeline) {
        if (gpu_report_open_file(report, TIMELINE_FILE, &report->timeline_file, err) < 0)
            return -1;
        report->timeline = timeline_new(&report->timeline_file);
    }
    if (tally_add(&report->recording->tally, samples, -trace->offset_ns, 1, err) < 0)
        return -1;
    analysis_add(&report->analysis, trace, samples);
    lanes_add(report->lanes, trace, &report->analysis.classifier);
    timeline_add(report->timeline, trace);
    report->recording->segments_read++;
    return 0;
}

static void drain(void *output)
{
    output_drain(output);
}

static int write_csv(struct gpu_report *report, struct stats *stats, struct error *err)
{
    const struct stats_table *table = stats_finish(stats);
    AUTO_FREE char *name = xasprintf("%s.csv", table->report->name);
    AUTO(output_free) struct output output = { 0 };
    if (gpu_report_open_file(report, name, &output, err) < 0)
        return -1;
    if (table->count == 0) {
        unlink(output.path); /* an earlier report's */
        return 0;
    }
    stats_format("csv")->write(table, &output.pending, drain, &output);
    return output_finish(&output, report->files, err);
}

int gpu_report_end_traces(struct gpu_report *report, struct error *err)
{
    for (size_t i = 0; i < STATS_REPORT_COUNT; i++) {
        AUTO_STATS struct stats *stats = TAKE(report->stats[i]);
        if (write_csv(report, stats, err) < 0)
            return -1;
    }
    folded_limit(&report->recording->tally);
    if (!report->timeline)
        return 0;
    timeline_finish(TAKE(report->timeline));
    return output_finish(&report->timeline_file, report->files, err);
}

json_t *gpu_report_begin_summary(const struct gpu_report *report)
{
    /* The nulls hold places at the top. */
    json_t *summary =
        json_pack("{sn sn sn sn}", "formatVersion", "verdict", "bottleneck", "evidence");
    json_object_update_new(summary, summary_new(report->recording));
    json_auto_t *length = figure_seconds((double)report->length_ns);
    json_object_set(json_at(summary, "window"), "durationSeconds", length);
    json_object_set(json_at(summary, "headline"), "durationSeconds", length);
    return summary;
}

static json_t *headline(const json_t *summary)
{
    json_t *to = json_copy(json_at(summary, "headline"));
    json_object_set(to, "kernels", json_at(summary, "events", "kernels"));
    const json_t *time = json_at(summary, "steady", "gpuTime") ?: json_at(summary, "gpuTime");
    if (json_text_at(summary, "bottleneck")) {
        json_object_set(to, "bottleneck", json_at(summary, "bottleneck"));
        json_object_set(to, "gpuComputePercent", json_at(time, "computePercent"));
        json_object_set(to, "gpuIdlePercent", json_at(time, "idlePercent"));
    }
    if (json_at(summary, "steps", "medianSeconds"))
        json_object_set(to, "stepSeconds", json_at(summary, "steps", "medianSeconds"));
    return to;
}

int gpu_report_finish(struct gpu_report *report, json_t *summary, const char *step_range,
                      struct error *err)
{
    gpu_summary_describe(&report->analysis, step_range, summary);
    gpu_verdict_judge(summary);
    json_object_set_new(summary, "headline", headline(summary));
    AUTO_FREE char *lanes = lanes_encode(report->lanes, &report->analysis.catalog, MAX_LANES_SIZE);
    return report_finish(&(struct report){ report->recording, summary, lanes }, report->folder,
                         report->files, err);
}
