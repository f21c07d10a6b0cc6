#include "cli/commands.h"

#include "base/file.h"
#include "base/text.h"
#include "cli/install_flags.h"
#include "cli/report_input.h"
#include "cli/usage.h"
#include "formats/convert.h"
#include "gpu/stats_read.h"
#include "report/files.h"

#include <getopt.h>
#include <stdio.h>
#include <string.h>

static const char help[] =
    "Print the summaries of `nsys stats`.\n\n"
    "Usage: podprof stats [--report R[,R...]] [--format table|csv|json] FILE\n\n"
    "FILE is a .sqlite export, which needs no nsys, or a .nsys-rep or .qdstrm, which do.\n"
    "It may also be a trace of torch.profiler, a folder of them, or a GPU report's folder.\n\n"
    "Options:\n"
    "  -r, --report R[,R...]  nvtx_sum, osrt_sum, cuda_api_sum, cuda_gpu_kern_sum,\n"
    "                         cuda_gpu_mem_time_sum or cuda_gpu_mem_size_sum; by default all\n"
    "  -f, --format FORMAT    table (the default), csv or json\n"
    "      --nsys DIR[:DIR]   Installs of nsys; by default $PODPROF_NSYS, then PATH\n"
    "  -h, --help             Show this help\n\n"
    "Example:\n"
    "  podprof stats --report cuda_gpu_kern_sum --format csv capture.sqlite\n\n"
    "Exit code: 0 if the file was read, even if a summary has no rows; 1 if not; 2 for wrong "
    "usage.\n";

struct command {
    struct stats_request request;
    const struct stats_format *format;
    struct install_flags installs;
    bool printed;
};

static int add_report(struct stats_request *request, const char *name, struct error *err)
{
    for (size_t i = 0; i < request->report_count; i++)
        if (text_equal(request->reports[i]->name, name))
            return 0;
    AUTO_BUFFER struct buffer known = { 0 };
    for (size_t i = 0; i < STATS_REPORT_COUNT; i++) {
        if (text_equal(stats_reports[i].name, name)) {
            request->reports[request->report_count++] = &stats_reports[i];
            return 0;
        }
        buffer_printf(&known, "%s%s", i > 0 ? ", " : "", stats_reports[i].name);
    }
    return error_invalid(err, "there is no report \"%s\"; the reports are %s", name, known.data);
}

/* Returns 1 if help was asked for. */
static int parse(int argc, char **argv, struct command *command, struct error *err)
{
    struct stats_request *request = &command->request;
    struct option flags[4 + PROFILER_COUNT] = {
        { "report", required_argument, NULL, 'r' },
        { "format", required_argument, NULL, 'f' },
        { "help", no_argument, NULL, 'h' },
    };
    install_flags_declare(flags);
    for (int flag; (flag = getopt_long(argc, argv, "r:f:h", flags, NULL)) != -1;) {
        if (flag == 'h')
            return 1;
        if (flag == '?')
            return error_invalid(err, "the options are --report, --format, --nsys and --help");
        install_flags_take(&command->installs, flag);
        if (flag == 'f' && !(command->format = stats_format(optarg)))
            return error_invalid(err, "the formats are table, csv and json, not \"%s\"", optarg);
        for (char *rest = optarg; flag == 'r' && rest;)
            if (add_report(request, strsep(&rest, ","), err) < 0)
                return -1;
    }
    if (optind != argc - 1)
        return error_invalid(err, "give one FILE");
    request->path = argv[optind];
    if (request->report_count == 0)
        for (; request->report_count < STATS_REPORT_COUNT; request->report_count++)
            request->reports[request->report_count] = &stats_reports[request->report_count];
    return 0;
}

static void print_pending(void *context)
{
    fputs(buffer_text(context), stdout);
    buffer_clear(context);
}

/* Several reports are one JSON object, by name. In the other formats a blank line parts them. */
static bool is_keyed(const struct command *command)
{
    return command->format == stats_format("json") && command->request.report_count > 1;
}

static void print_findings(json_t *findings)
{
    size_t index;
    json_t *finding;
    json_array_foreach(findings, index, finding)
        fprintf(stderr, "podprof stats: %s: %s\n", json_text_at(finding, "code"),
                json_text_at(finding, "message"));
    json_array_clear(findings);
}

static void print_table(void *context, const struct stats_table *table)
{
    struct command *command = context;
    print_findings(command->request.findings);
    if (table->count == 0)
        fprintf(stderr, "podprof stats: %s has no rows: the capture holds no such events\n",
                table->report->name);
    if (table->count == 0 && command->format != stats_format("json"))
        return;
    AUTO_BUFFER struct buffer out = { 0 };
    if (is_keyed(command))
        buffer_printf(&out, "%s\"%s\": ", command->printed ? "," : "{", table->report->name);
    else if (command->printed)
        buffer_append_text(&out, "\n");
    command->format->write(table, &out, print_pending, &out);
    print_pending(&out);
    command->printed = true;
}

/* A file that is no trace goes to the first converter of traces, which says what it expected. */
static const struct converter *choose_converter(const char *path)
{
    const struct converter *converter = formats_converter_for(path);
    struct error ignored;
    for (enum profiler next = 0; next < PROFILER_COUNT && !(converter && converter->read_stats);
         next++)
        converter = converter_of(next, &ignored);
    return converter && converter->read_stats ? converter : NULL;
}

static int run(struct command *command, struct error *err)
{
    const struct converter *converter = choose_converter(command->request.path);
    if (!converter)
        return error_set(err, ERROR_UNSUPPORTED, "this program reads no GPU traces");
    command->request.installs = install_flags_for(&command->installs, converter);
    AUTO_FREE char *summary = xasprintf("%s/" REPORT_SUMMARY, command->request.path);
    int result = access(summary, F_OK) == 0 ? stats_read_report(&command->request, err)
                                            : converter->read_stats(&command->request, err);
    print_findings(command->request.findings);
    if (result == 0 && is_keyed(command))
        puts("}");
    return result;
}

int cli_stats(int argc, char **argv)
{
    json_auto_t *findings = json_array();
    struct command command = {
        .request = { .findings = findings, .take = print_table, .context = &command },
        .format = stats_format("table"),
    };
    struct error err, ignored;
    int parsed = parse(argc, argv, &command, &err);
    if (parsed < 0)
        return usage_refuse("stats", help, err.message);
    if (parsed > 0) {
        fputs(help, stdout);
        return EXIT_SUCCESS;
    }
    /* It is made only if the file has to be imported. */
    AUTO_FREE char *scratch = report_input_scratch();
    command.request.scratch = scratch;
    int result = run(&command, &err);
    file_remove_tree(scratch, &ignored);
    if (result < 0)
        fprintf(stderr, "podprof stats: %s: %s\n", command.request.path, err.message);
    return result < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
