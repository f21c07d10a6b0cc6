#include "profilers/nsys/convert.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "diagnose/finding.h"
#include "gpu/report.h"
#include "profilers/nsys/assess.h"
#include "profilers/nsys/export_samples.h"
#include "profilers/nsys/export_stats.h"
#include "profilers/nsys/export_trace.h"
#include "profilers/nsys/import.h"
#include "profilers/nsys/slices.h"

#include <fcntl.h>

#define SCRATCH_FOLDER ".importing"

struct job {
    const struct convert_request *request;
    struct toolbox toolbox;
    struct recording recording;
    struct assessment assessment;
    struct gpu_report report;
    bool has_report_file;
};

static void job_free(struct job *job)
{
    toolbox_free(&job->toolbox);
    recording_free(&job->recording);
    json_decref(job->assessment.slices);
    json_decref(job->assessment.failures);
    gpu_report_free(&job->report);
}

static int keep_report_file(struct job *job, const char *path, uint32_t number, json_t *entry,
                            struct error *err)
{
    AUTO_FREE char *name = job->has_report_file ? xasprintf("capture-%u.nsys-rep", number)
                                                : xstrdup("capture.nsys-rep");
    job->has_report_file = true;
    json_object_set_new(entry, "file", json_string(name));
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return error_errno(err, errno, "open %s", path);
    return gpu_report_copy_file(&job->report, fd, name, err);
}

static int read_trace(struct job *job, const struct import *import, struct trace *trace,
                      struct profile *samples, struct error *err)
{
    if (export_read_trace(import->export, import->was_exported, &job->report.analysis.catalog,
                          trace, err) < 0)
        return -1;
    if (trace->end_ns - trace->start_ns > TRACE_LONGEST_NS - job->report.length_ns)
        return error_invalid(err, "the export is damaged: its events span over a year");
    if (export_read_samples(trace, samples, err) < 0)
        return -1;
    return assess_export(&job->assessment, import->export, &job->recording, err);
}

static void take_findings(json_t *into, const json_t *findings, const struct slices *slices,
                          const struct slice *slice)
{
    size_t index;
    json_t *finding;
    json_array_foreach(findings, index, finding) {
        const char *code = json_text_at(finding, "code"),
                   *message = json_text_at(finding, "message");
        if (slices->is_single)
            findings_add(into, code, "While it was read, %s.", message);
        else
            findings_add(into, code, "Slice %u: %s.", slice->number, message);
    }
}

/* Fails only if the whole conversion must. A slice that cannot be read is left out, and `why` says
 * what was wrong with it. */
static int add_slice(struct job *job, const struct slices *slices, const struct slice *slice,
                     struct error *why, struct error *err)
{
    struct recording *recording = &job->recording;
    AUTO(import_free) struct import import = { 0 };
    AUTO(trace_free) struct trace trace = { 0 };
    AUTO_PROFILE struct profile *samples = profile_new();
    json_auto_t *entry = json_pack("{sI sn}", "number", (json_int_t)slice->number, "file");
    int result = import_open(&job->toolbox, slice->path, &import, why);
    if (result == 0 && (result = read_trace(job, &import, &trace, samples, why)) < 0)
        findings_add(import.findings,
                     why->kind == ERROR_CORRUPT ? "CaptureTruncated" : "ImportFailed", "%s",
                     why->message);
    if (result < 0) {
        error_add_context(why, "%s", slice->path);
        if (job->request->can_retry &&
            (why->kind == ERROR_NO_MEMORY || why->kind == ERROR_NO_SPACE))
            return error_set(err, why->kind, "%s", why->message);
        number_runs_add(&recording->damaged, slice->number, slice->number);
    }
    take_findings(result < 0 ? job->assessment.failures : recording->findings, import.findings,
                  slices, slice);
    if (*import.version)
        json_object_set_new(recording->versions, "nsys", json_string(import.version));
    if (import.report && (result == 0 || slices->is_described) &&
        keep_report_file(job, import.report, slice->number, entry, err) < 0)
        return -1;
    if (result < 0)
        return 0;

    trace.wall_ns = slice->started_ms ? slice->started_ms * MILLISECOND_NS : trace.wall_ns;
    if (gpu_report_place(&job->report, &trace, slice->ended_ms * MILLISECOND_NS, entry, err) < 0)
        return -1;
    json_array_append(job->assessment.slices, entry);
    if (recording->whole.period == 0 && profile_sample_count(samples) > 0)
        recording->whole.period = export_sample_period_ns(samples);
    if (gpu_report_add(&job->report, &trace, samples, err) < 0)
        return -1;
    trace_free(&trace);
    for (size_t i = 0; i < STATS_REPORT_COUNT; i++)
        if (export_read_stats(import.export, job->report.stats[i], err) < 0)
            return error_wrap(err, "%s", slice->path);
    return 0;
}

static int write_report(struct job *job, struct error *err)
{
    struct recording *recording = &job->recording;
    if (gpu_report_end_traces(&job->report, err) < 0 ||
        file_remove_tree(job->toolbox.scratch, err) < 0)
        return -1;
    assess_capture(&job->assessment, &job->report.analysis, recording);
    json_auto_t *summary = gpu_report_begin_summary(&job->report);
    json_object_set_new(summary, "partial", json_boolean(assess_is_partial(recording)));
    json_object_set_new(summary, "profiler", json_string(profiler_name(PROFILER_NSYS)));
    json_object_set(summary, "slices", job->assessment.slices);
    return gpu_report_finish(&job->report, summary,
                             text_after(json_text_at(recording->options, "range"), "nvtx:"), err);
}

static int convert_slices(struct job *job, const struct slices *slices, struct error *err)
{
    struct error why = { 0 };
    for (size_t i = 0; i < slices->count; i++)
        if (add_slice(job, slices, &slices->all[i], &why, err) < 0)
            return -1;
    if (job->recording.segments_read > 0 || slices->is_described)
        return write_report(job, err);
    const char *code = json_text_at(json_array_get(job->assessment.failures, 0), "code");
    return error_set(err, why.kind, "%s (%s)", why.message, code);
}

static int convert(const struct convert_request *request, struct error *err)
{
    AUTO(job_free)
    struct job job = {
        .request = request,
        .assessment = { .slices = json_array(), .failures = json_array() },
    };
    recording_init(&job.recording);
    gpu_report_init(&job.report, request->output_folder, &job.recording);

    AUTO(slices_free) struct slices slices = { 0 };
    bool existed = access(request->output_folder, F_OK) == 0;
    if (slices_read(request->input, &slices, &job.recording, err) < 0 ||
        file_make_folders(request->output_folder, err) < 0)
        return -1;
    AUTO_FREE char *folder = realpath(request->output_folder, NULL);
    if (!folder)
        return error_errno(err, errno, "open %s", request->output_folder);
    AUTO_FREE char *scratch = xasprintf("%s/" SCRATCH_FOLDER, folder);
    job.toolbox =
        (struct toolbox){ converter_installs(&nsys_converter, request->installs), scratch };
    /* An attempt that was killed leaves its files behind. */
    if (file_remove_tree(scratch, err) == 0 && convert_slices(&job, &slices, err) == 0)
        return 0;
    struct error ignored;
    file_remove_tree(scratch, &ignored);
    if (!existed)
        rmdir(folder);
    return -1;
}

static void explain(const struct convert_request *request, json_t *findings)
{
    AUTO(toolbox_free)
    struct toolbox toolbox = { converter_installs(&nsys_converter, request->installs),
                               request->output_folder };
    AUTO(import_free) struct import import = { 0 };
    struct error again;
    if (import_open(&toolbox, request->input, &import, &again) < 0)
        json_array_extend(findings, import.findings);
}

static int read_stats(const struct stats_request *request, struct error *err)
{
    AUTO(toolbox_free)
    struct toolbox toolbox = { converter_installs(&nsys_converter, request->installs),
                               request->scratch };
    AUTO(import_free) struct import import = { 0 };
    if (import_open(&toolbox, request->path, &import, err) < 0)
        return -1;
    json_array_extend(request->findings, import.findings);
    for (size_t i = 0; i < request->report_count; i++) {
        AUTO_STATS struct stats *stats = stats_new(request->reports[i]);
        if (export_read_stats(import.export, stats, err) < 0)
            return -1;
        request->take(request->context, stats_finish(stats));
    }
    return 0;
}

const struct converter nsys_converter = {
    .recognises = slices_are_in,
    .convert = convert,
    .installs_variable = NSYS_INSTALLS_VARIABLE,
    .explain = explain,
    .read_stats = read_stats,
};
