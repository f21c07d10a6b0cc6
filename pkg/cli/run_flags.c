#include "cli/run_flags.h"

#include "base/memory.h"
#include "base/text.h"
#include "watch/detector.h"

#include <getopt.h>

enum {
    FLAG_PID = 256,
    FLAG_WATCH,
    FLAG_KEEP,
    FIRST_TABLE_FLAG,
};

void run_flags_print_help(FILE *to)
{
    fputs(
        "Profile a command, or a running process, with all its threads and children.\n\n"
        "Usage: podprof run [OPTIONS] -o DIR -- COMMAND...\n"
        "       podprof run [OPTIONS] -o DIR --pid PID\n\n"
        "Options:\n"
        "  -o, --output DIR\n      Write the report here; it must not hold one already\n"
        "  --pid PID\n      Sample this process instead of a command; Ctrl-C ends the capture\n"
        "  --watch[=KINDS]\n      Record at a low rate, and make a report in DIR of each incident. "
        "KINDS\n"
        "      is a list of hang, slowdown, crash and memory, or record for none; by default all\n"
        "  --keep 24h\n      How far back the recording of --watch reaches\n",
        to);
    const struct option_row *row;
    for (size_t i = 0; (row = option_at(i)); i++) {
        AUTO_FREE char *help = option_help(row);
        if (!row->cluster_only)
            fprintf(to, "  --%s %s\n      %s\n", row->name, row->example, help);
    }
    fputs("  -h, --help\n      Show this help\n\n"
          "Without --duration, sampling goes on until the target exits.\n\n"
          "Examples:\n  podprof run -o report -- python3 train.py\n"
          "  podprof run --watch -o watched -- torchrun --nproc-per-node=4 train.py\n\n"
          "Exit code: the command's. With --pid, 0 if there is a useful report and 1 if not.\n"
          "2 for wrong usage, in which case the command was not run.\n",
          to);
}

static struct option *list_flags(void)
{
    size_t rows = option_count();
    struct option *list = xcalloc(rows + 6, sizeof *list);
    struct option *next = list;
    *next++ = (struct option){ "output", required_argument, NULL, 'o' };
    *next++ = (struct option){ "pid", required_argument, NULL, FLAG_PID };
    *next++ = (struct option){ "watch", optional_argument, NULL, FLAG_WATCH };
    *next++ = (struct option){ "keep", required_argument, NULL, FLAG_KEEP };
    *next++ = (struct option){ "help", no_argument, NULL, 'h' };
    for (size_t i = 0; i < rows; i++)
        if (!option_at(i)->cluster_only && !option_is_repeated(i))
            *next++ = (struct option){ option_at(i)->name, required_argument, NULL,
                                       FIRST_TABLE_FLAG + (int)i };
    return list;
}

/* getopt takes an optional value only after "=". A word of its own is the value too, unless it can
 * be the command. */
static const char *take_kinds(const struct run_flags *flags, char **argv)
{
    const char *next = argv[optind];
    if (optarg || !next || *next == '-')
        return optarg ?: "true";
    struct watch_options ignored = watch_default();
    struct error err;
    const char *after = argv[optind + 1];
    bool is_value = flags->pid || text_equal(after, "--") || (after && !flags->output) ||
                    (after && watch_parse(&ignored, next, &err) == 0);
    return is_value ? argv[optind++] : "true";
}

static int take_flag(struct run_flags *flags, int flag, char **argv, const char *word,
                     struct error *err)
{
    uint64_t pid;
    switch (flag) {
    case 'o':
        flags->output = optarg;
        return 0;
    case 'h':
        flags->wants_help = true;
        return 0;
    case FLAG_PID:
        if (!text_to_unsigned(optarg, INT32_MAX, &pid) || pid == 0)
            return error_invalid(err, "--pid: \"%s\" is not a process id", optarg);
        flags->pid = (pid_t)pid;
        return 0;
    case FLAG_WATCH:
        return watch_parse(&flags->watch, take_kinds(flags, argv), err) < 0
                   ? error_wrap(err, "--watch")
                   : 0;
    case FLAG_KEEP:
        return watch_parse_keep(&flags->watch, optarg, err) < 0 ? error_wrap(err, "--keep") : 0;
    case ':':
        return error_invalid(err, "%s needs a value", word);
    case '?':
        return error_invalid(err, "unknown option %s", word);
    default: {
        const char *name = option_at((size_t)(flag - FIRST_TABLE_FLAG))->name;
        return options_set(&flags->options, name, optarg, err) < 0 ? error_wrap(err, "--%s", name)
                                                                   : 0;
    }
    }
}

int run_flags_parse(int argc, char **argv, struct run_flags *flags, struct error *err)
{
    AUTO_FREE struct option *list = list_flags();
    *flags = (struct run_flags){ .options = options_default(), .watch = watch_default() };
    bool has_keep = false, has_frequency = false;
    flags->options.duration_ms = DURATION_UNTIL_EXIT;
    flags->options.has_duration = true;
    for (;;) {
        const char *word = argv[optind];
        /* The "+" leaves the command's own options to it. */
        int flag = getopt_long(argc, argv, "+:o:h", list, NULL);
        if (flag == -1)
            break;
        if (take_flag(flags, flag, argv, word, err) < 0)
            return -1;
        has_keep |= flag == FLAG_KEEP;
        has_frequency |=
            flag >= FIRST_TABLE_FLAG &&
            text_equal(option_at((size_t)(flag - FIRST_TABLE_FLAG))->name, "frequency");
    }
    flags->command = optind < argc ? argv + optind : NULL;
    if (flags->wants_help)
        return 0;
    const struct profiler_descriptor *profiler = profiler_describe(flags->options.profiler);
    if (profiler->id == PROFILER_NONE) {
        AUTO_FREE char *names = profiler_names(", ", " or ", false);
        return error_invalid(err, "--profile: there is nothing to do; use %s", names);
    }
    if (text_is_empty(flags->output))
        return error_invalid(err, "give the report's folder with -o DIR");
    if (!flags->command == !flags->pid)
        return error_invalid(err, "give either a command, after --, or --pid PID");
    if (flags->pid && !profiler->attaches)
        return error_invalid(err, "%s cannot attach to a running process; give a command",
                             profiler->name);
    if (has_keep && !flags->watch.is_on)
        return error_invalid(err, "--keep is for the recording of a watch; add --watch");
    if (flags->watch.is_on && (profiler->raw_form != RAW_SEGMENTS || profiler->has_inventories))
        return error_invalid(err, "--watch cannot record with %s; leave --profile out",
                             profiler->name);
    if (flags->watch.is_on && !has_frequency)
        flags->options.frequency_hz = WATCH_FREQUENCY;
    return options_check(&flags->options, err);
}
