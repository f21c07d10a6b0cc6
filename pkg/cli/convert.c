#include "cli/commands.h"

#include "base/clock.h"
#include "base/text.h"
#include "cli/install_flags.h"
#include "cli/stretch_flags.h"
#include "cli/usage.h"
#include "formats/convert.h"
#include "report/destination.h"
#include "report/recording.h"
#include "report/report.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

static const char help[] =
    "Make a report from raw segments, an Nsight Systems capture, or another tool's profile.\n\n"
    "Usage: podprof convert INPUT [--from TIME] [--to TIME] -o DIR\n\n"
    "INPUT is a folder of segments or of nsys slices, a report folder that holds one as raw/,\n"
    "one segment, or a .qdstrm, .nsys-rep or .sqlite file. A .qdstrm takes the nsys version\n"
    "that recorded it, a .nsys-rep that or a newer one, and a .sqlite none.\n"
    "It may also be a trace of torch.profiler or a folder of them, a pprof or speedscope\n"
    "profile, or folded stacks, gzipped or not.\n\n"
    "Options:\n"
    "  -o, --output DIR  Write the report here. It replaces any that has no raw data of its own\n"
    "      --from TIME   Only the segments from then on: 02:55, \"2026-01-31 02:55\" or\n"
    "                    RFC 3339, in local time; or +90s after the recording's start\n"
    "      --to TIME     And up to then\n"
    "      --since 10m   Only the last so much of the recording\n"
    "      --nsys DIR    Installs of nsys, parted by colons; by default $PODPROF_NSYS,\n"
    "                    then PATH\n"
    "  -h, --help        Show this help\n\n"
    "Examples:\n"
    "  podprof convert downloaded/raw -o report\n"
    "  podprof convert watched --from 02:55 --to 03:05 -o night\n"
    "  podprof convert logs/worker0.pt.trace.json.gz -o report\n"
    "  podprof convert run.qdstrm -o report --nsys /opt/nvidia/nsight-systems\n\n"
    "Exit code: 0 if a report was written, even a partial one; 1 if not; 2 for wrong usage.\n";

static int fail(const struct error *err)
{
    fprintf(stderr, "podprof convert: %s\n", err->message);
    return EXIT_FAILURE;
}

static int convert_stretch(const char *input, const struct stretch_flags *flags, const char *output)
{
    struct error err;
    struct time_range span;
    struct stretch stretch;
    if (formats_converter_for(input) != converters[PROFILER_DEFAULT])
        return usage_refuse("convert", help, "--from, --to and --since take only segments");
    if (recording_find_span(input, &span, &err) < 0)
        return fail(&err);
    struct stretch_frame frame = { clock_wall_ms(), span.from_ms, span.to_ms };
    if (stretch_flags_resolve(flags, frame, &stretch, &err) < 0)
        return usage_refuse("convert", help, err.message);
    stretch_flags_confirm(&stretch);
    struct stretch_spec spec = stretch_spec_new(stretch.from_ms, stretch.to_ms, NULL);
    if (report_convert_stretch(input, &spec, output, &err) == 0)
        return report_print(output, stdout, &err) < 0 ? fail(&err) : EXIT_SUCCESS;
    if (err.kind == ERROR_EMPTY)
        error_add_context(&err, "%s", flags->since ? "--since" : "--from and --to");
    return fail(&err);
}

int cli_convert(int argc, char **argv)
{
    struct option flags[6 + PROFILER_COUNT] = {
        STRETCH_LONG_FLAGS,
        { "output", required_argument, NULL, 'o' },
        { "help", no_argument, NULL, 'h' },
    };
    install_flags_declare(flags);
    struct install_flags installs = { 0 };
    struct stretch_flags stretch = { 0 };
    const char *output = NULL;
    for (int flag; (flag = getopt_long(argc, argv, "o:h", flags, NULL)) != -1;) {
        if (flag == 'h') {
            fputs(help, stdout);
            return EXIT_SUCCESS;
        }
        if (flag == 'o')
            output = optarg;
        else if (!stretch_flags_take(&stretch, flag) && !install_flags_take(&installs, flag))
            return usage_refuse(
                "convert", help,
                "the options are -o DIR, --from, --to, --since, --nsys DIR and --help");
    }
    if (optind != argc - 1)
        return usage_refuse("convert", help, "give one INPUT");
    if (text_is_empty(output))
        return usage_refuse("convert", help, "give the report's folder with -o DIR");
    if (stretch_flags_are_set(&stretch))
        return convert_stretch(argv[optind], &stretch, output);

    struct error err;
    const struct converter *converter = formats_converter_for(argv[optind]);
    struct convert_request request = { argv[optind], output,
                                       install_flags_for(&installs, converter) };
    if (destination_check_raw(output, request.input, &err) < 0 ||
        destination_drop_import(output, request.input, &err) < 0 ||
        converter->convert(&request, &err) < 0 || report_print(output, stdout, &err) < 0)
        return fail(&err);
    return EXIT_SUCCESS;
}
