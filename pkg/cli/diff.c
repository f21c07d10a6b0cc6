#include "cli/commands.h"

#include "base/file.h"
#include "base/text.h"
#include "cli/report_input.h"
#include "cli/usage.h"
#include "report/diff.h"
#include "report/formats.h"
#include "report/report.h"

#include <getopt.h>
#include <string.h>

#define EXIT_OVER_LIMIT 3

static const char help[] =
    "Compare two reports, by cause, caller and function, or by GPU kernel.\n\n"
    "Usage: podprof diff [OPTIONS] BEFORE AFTER\n\n"
    "Each is a report's folder, or a file that `podprof convert` reads.\n\n"
    "Options:\n"
    "  -o, --output DIR      Also write report.html, with a differential flame graph\n"
    "      --fail-above 10%  Exit with 3 if the total, or one function, rose by more than this\n"
    "                        share of the earlier total\n"
    "      --per run|second  Compare whole runs, or time per second of the window. The default\n"
    "                        is run, unless a window ended before its workload did\n"
    "      --json            Print JSON in place of the table\n"
    "  -h, --help            Show this help\n\n"
    "Example:\n"
    "  podprof diff main-report branch-report --fail-above 10% -o changes\n\n"
    "Exit code: 0 if they were compared; 1 if not; 2 for wrong usage; 3 if over the limit.\n";

static bool parse_percent(const char *text, double *percent)
{
    char *end = NULL;
    size_t length = strspn(text, "0123456789.");
    *percent = strtod(text, &end);
    return length > 0 && length < 12 && end == text + length && text_equal(end, "%");
}

static int convert_and_compare(struct diff_request request, json_t **summary, struct error *err)
{
    AUTO_FREE char *scratch = report_input_scratch();
    AUTO_FREE char *before = xasprintf("%s/before", scratch),
                   *after = xasprintf("%s/after", scratch);
    int result = (request.before = report_input_prepare(request.before_name, before, err)) &&
                         (request.after = report_input_prepare(request.after_name, after, err))
                     ? report_diff(&request, summary, err)
                     : -1;
    struct error ignored;
    file_remove_tree(scratch, &ignored);
    return result;
}

static int compare(const struct diff_request *request, bool as_json)
{
    json_auto_t *summary = NULL;
    struct error err;
    if (convert_and_compare(*request, &summary, &err) < 0) {
        fprintf(stderr, "podprof diff: %s\n", err.message);
        return EXIT_FAILURE;
    }
    if (as_json) {
        json_dumpf(summary, stdout, JSON_INDENT(2) | JSON_ENSURE_ASCII | REPORT_JSON_REALS);
        puts("");
    } else {
        report_print_summary(summary, stdout);
        if (request->output_folder)
            printf("\nReport: %s/" REPORT_PAGE "\n", request->output_folder);
    }
    return json_true_at(summary, "gate", "failed") ? EXIT_OVER_LIMIT : EXIT_SUCCESS;
}

int cli_diff(int argc, char **argv)
{
    static const struct option flags[] = {
        { "output", required_argument, NULL, 'o' }, { "fail-above", required_argument, NULL, 'f' },
        { "per", required_argument, NULL, 'p' },    { "json", no_argument, NULL, 'j' },
        { "help", no_argument, NULL, 'h' },         { 0 },
    };
    struct diff_request request = { 0 };
    bool as_json = false;
    for (int flag; (flag = getopt_long(argc, argv, "o:h", flags, NULL)) != -1;) {
        switch (flag) {
        case 'o':
            if (!*(request.output_folder = optarg))
                return usage_refuse("diff", help, "-o takes a folder");
            break;
        case 'f':
            if (!(request.has_limit = parse_percent(optarg, &request.limit_percent)))
                return usage_refuse("diff", help, "--fail-above takes a percentage, such as 10%");
            break;
        case 'p':
            if (!text_equal(optarg, "run") && !text_equal(optarg, "second"))
                return usage_refuse("diff", help, "--per is run or second");
            request.basis = text_equal(optarg, "run") ? DIFF_PER_RUN : DIFF_PER_SECOND;
            break;
        case 'j':
            as_json = true;
            break;
        case 'h':
            fputs(help, stdout);
            return EXIT_SUCCESS;
        default:
            return usage_refuse("diff", help, "--help lists the options");
        }
    }
    if (optind != argc - 2)
        return usage_refuse("diff", help, "give two reports or files");
    request.before_name = argv[optind];
    request.after_name = argv[optind + 1];
    return compare(&request, as_json);
}
