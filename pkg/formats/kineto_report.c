#include "formats/kineto_report.h"

#include "base/file.h"
#include "diagnose/finding.h"
#include "formats/file_kind.h"
#include "formats/kineto_trace.h"
#include "gpu/trace_stats.h"
#include "report/files.h"
#include "report/merge.h"

#include <dirent.h>
#include <inttypes.h>
#include <string.h>

struct trace_file {
    char *path;
    int64_t rank;
};

struct trace_files {
    struct trace_file *all; /* by rank, then by name */
    size_t count, capacity;
};

static void trace_files_free(struct trace_files *files)
{
    for (size_t i = 0; i < files->count; i++)
        free(files->all[i].path);
    free(files->all);
}

static int compare_files(const void *left, const void *right)
{
    const struct trace_file *a = left, *b = right;
    return (a->rank > b->rank) - (a->rank < b->rank) ?: strverscmp(a->path, b->path);
}

/* Takes the path. What is wrong with a file is told when all of it is read. */
static void add_file(struct trace_files *files, char *path)
{
    AUTO(kineto_header_free) struct kineto_header header;
    struct error ignored;
    kineto_read_events(path, &header, NULL, NULL, &ignored);
    files->all = array_reserve(files->all, &files->capacity, files->count + 1, sizeof *files->all);
    files->all[files->count++] = (struct trace_file){ path, header.rank };
}

static struct trace_files list_files(const char *input, size_t limit)
{
    struct trace_files files = { 0 };
    DIR *folder = opendir(input);
    if (!folder && errno == ENOTDIR)
        add_file(&files, xstrdup(input));
    for (const struct dirent *entry; folder && files.count < limit && (entry = readdir(folder));) {
        AUTO_FREE char *path = xasprintf("%s/%s", input, entry->d_name);
        if (*entry->d_name != '.' && file_kind_of(path).format == FORMAT_KINETO)
            add_file(&files, TAKE(path));
    }
    if (folder)
        closedir(folder);
    if (files.count > 0)
        qsort(files.all, files.count, sizeof *files.all, compare_files);
    return files;
}

bool kineto_is_in_folder(const char *folder)
{
    AUTO(trace_files_free) struct trace_files files = list_files(folder, 1);
    return files.count > 0;
}

static void describe_source(json_t *source, const char *path, const struct kineto_header *header)
{
    json_object_update_missing_new(
        source, json_pack("{so so* so* so*}", "file", json_text(basename(path)), "rank",
                          header->rank >= 0 ? json_integer(header->rank) : NULL, "worldSize",
                          header->world_size > 0 ? json_integer(header->world_size) : NULL, "host",
                          header->host.size ? json_text(header->host.data) : NULL));
}

int kineto_report_add(struct gpu_report *report, struct trace *trace, json_t *entry,
                      struct error *err)
{
    AUTO_PROFILE struct profile *samples = profile_new();
    if (gpu_report_place(report, trace, 0, entry, err) < 0 ||
        gpu_report_add(report, trace, samples, err) < 0)
        return -1;
    for (size_t i = 0; i < STATS_REPORT_COUNT; i++)
        trace_stats_add(report->stats[i], trace);
    return 0;
}

void kineto_assess(const struct gpu_report *report)
{
    if (report->analysis.cpu_events[CPU_CUDA_CALL] > 0 && report->analysis.devices.count == 0)
        json_object_set_new(
            findings_add(report->recording->findings, "NoGpuActivity",
                         "The trace has CUDA calls, but no work on a GPU."),
            "remedy",
            json_string("Look in the program's log for a warning that CUPTI did not start."));
}

static int add_slice(struct gpu_report *report, const char *path, json_t *slices, struct error *err)
{
    AUTO(kineto_trace_free) struct kineto_trace read;
    if (kineto_trace_read(path, &report->analysis.catalog, &report->analysis.collectives, &read,
                          err) < 0)
        return error_wrap(err, "%s", path);
    describe_source(report->recording->source, path, &read.header);
    json_t *entry = json_pack("{sI so}", "number", (json_int_t)json_array_size(slices), "file",
                              json_text(basename(path)));
    json_array_append_new(slices, entry);
    return kineto_report_add(report, &read.trace, entry, err) < 0 ? error_wrap(err, "%s", path) : 0;
}

static int convert_rank(const struct trace_file *files, size_t count, const char *folder,
                        struct error *err)
{
    AUTO(recording_free) struct recording recording;
    AUTO(gpu_report_free) struct gpu_report report;
    recording_init(&recording);
    gpu_report_init(&report, folder, &recording);
    json_auto_t *slices = json_array();
    for (size_t i = 0; i < count; i++)
        if (add_slice(&report, files[i].path, slices, err) < 0)
            return -1;
    if (gpu_report_end_traces(&report, err) < 0)
        return -1;
    kineto_assess(&report);
    json_auto_t *summary = gpu_report_begin_summary(&report);
    json_object_update_new(summary, json_pack("{sb ss sO}", "partial", false, "profiler",
                                              profiler_name(PROFILER_OF_KINETO), "slices", slices));
    return gpu_report_finish(&report, summary, NULL, err);
}

static size_t files_of_rank(const struct trace_files *files, size_t first)
{
    size_t end = first;
    while (end < files->count && files->all[end].rank == files->all[first].rank)
        end++;
    return end - first;
}

static int convert_ranks(const struct trace_files *files, const char *output_folder,
                         struct error *err)
{
    AUTO_FREE char **folders = (char **)xcalloc(files->count, sizeof *folders);
    struct merge_request request = { folders, .kind = "ranks" };
    int result = 0;
    for (size_t first = 0; first < files->count && result == 0;
         first += files_of_rank(files, first)) {
        int64_t rank = files->all[first].rank;
        char *folder = folders[request.folder_count++] =
            rank < 0 ? xasprintf("%s/" REPORT_MEMBERS_FOLDER "/no-rank", output_folder)
                     : xasprintf("%s/" REPORT_MEMBERS_FOLDER "/%" PRId64, output_folder, rank);
        result = convert_rank(files->all + first, files_of_rank(files, first), folder, err);
    }
    if (result == 0)
        result = report_merge_folders(&request, output_folder, err);
    for (size_t i = 0; i < request.folder_count; i++)
        free(folders[i]);
    return result;
}

int kineto_convert(const char *input, const char *output_folder, struct error *err)
{
    AUTO(trace_files_free) struct trace_files files = list_files(input, SIZE_MAX);
    if (files.count == 0)
        return error_set(err, ERROR_EMPTY, "%s holds no trace", input);
    return files_of_rank(&files, 0) == files.count
               ? convert_rank(files.all, files.count, output_folder, err)
               : convert_ranks(&files, output_folder, err);
}

static int add_to_stats(const char *path, struct stats **stats, size_t count, struct error *err)
{
    AUTO(catalog_free) struct catalog catalog = { 0 };
    AUTO(kineto_trace_free) struct kineto_trace read;
    if (kineto_trace_read(path, &catalog, NULL, &read, err) < 0)
        return -1;
    for (size_t i = 0; i < count; i++)
        trace_stats_add(stats[i], &read.trace);
    return 0;
}

int kineto_read_stats(const struct stats_request *request, struct error *err)
{
    AUTO(trace_files_free) struct trace_files files = list_files(request->path, SIZE_MAX);
    struct stats *stats[STATS_REPORT_COUNT];
    for (size_t i = 0; i < request->report_count; i++)
        stats[i] = stats_new(request->reports[i]);
    int result = 0;
    for (size_t i = 0; i < files.count && result == 0; i++)
        if ((result = add_to_stats(files.all[i].path, stats, request->report_count, err)) < 0 &&
            files.count > 1)
            error_add_context(err, "%s", basename(files.all[i].path));
    for (size_t i = 0; i < request->report_count; i++) {
        if (result == 0)
            request->take(request->context, stats_finish(stats[i]));
        stats_free(stats[i]);
    }
    return result;
}
