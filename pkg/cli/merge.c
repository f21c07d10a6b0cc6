#include "cli/commands.h"

#include "base/text.h"
#include "cli/usage.h"
#include "report/merge.h"
#include "report/report.h"

#include <getopt.h>
#include <stdlib.h>

static const char help[] =
    "Make one report of several.\n\n"
    "Usage: podprof merge [OPTIONS] REPORT_DIR... -o DIR\n\n"
    "Options:\n"
    "  -o, --output DIR    Write the report here, replacing any that is there\n"
    "      --kind KIND     ranks: compare the ranks of one job and name the straggler\n"
    "                      fleet: one profile for each workload\n"
    "                      dump:  every thread's stack, from wall profiles of a hung job\n"
    "                      The default is ranks if all are of one workload, and else fleet\n"
    "      --previous DIR  An earlier fleet report, to see what regressed. It knows the runs\n"
    "                      that it was compared with. May be given several times\n"
    "  -h, --help          Show this help\n\n"
    "Examples:\n"
    "  podprof merge rank-* -o merged\n"
    "  podprof merge today/* --previous yesterday-merged -o today-merged\n\n"
    "Exit code: 0 if a report was written, even a partial one; 1 if not; 2 for wrong usage.\n";

int cli_merge(int argc, char **argv)
{
    static const struct option flags[] = {
        { "output", required_argument, NULL, 'o' },
        { "kind", required_argument, NULL, 'k' },
        { "previous", required_argument, NULL, 'p' },
        { "help", no_argument, NULL, 'h' },
        { 0 },
    };
    struct merge_request request = { 0 };
    const char *output = NULL;
    for (int flag; (flag = getopt_long(argc, argv, "o:h", flags, NULL)) != -1;) {
        switch (flag) {
        case 'o':
            output = optarg;
            break;
        case 'k':
            request.kind = optarg;
            break;
        case 'p':
            if (request.previous_count == MERGE_MAX_PREVIOUS)
                return usage_refuse("merge", help, "give --previous at most 32 times");
            request.previous[request.previous_count++] = optarg;
            break;
        case 'h':
            fputs(help, stdout);
            return EXIT_SUCCESS;
        default:
            return usage_refuse("merge", help, "--help lists the options");
        }
    }
    if (optind == argc)
        return usage_refuse("merge", help, "give the folders of the reports");
    if (text_is_empty(output))
        return usage_refuse("merge", help, "give the merged report's folder with -o DIR");
    if (request.kind && !report_is_merge_kind(request.kind))
        return usage_refuse("merge", help, "--kind is ranks, fleet or dump");
    if (request.previous_count && request.kind && !text_equal(request.kind, "fleet"))
        return usage_refuse("merge", help, "--previous goes only with --kind fleet");

    request.folders = argv + optind;
    request.folder_count = (size_t)(argc - optind);
    struct error err;
    if (report_merge_folders(&request, output, &err) < 0 ||
        report_print(output, stdout, &err) < 0) {
        fprintf(stderr, "podprof merge: %s\n", err.message);
        return EXIT_FAILURE;
    }
    return EXIT_SUCCESS;
}
