#include "cli/profile_flags.h"

#include "base/buffer.h"
#include "base/clock.h"
#include "base/text.h"
#include "base/trim.h"
#include "cli/label_query.h"
#include "cli/workload.h"

#include <string.h>

enum {
    FLAG_MAX_PODS = FLAG_FIRST_FREE,
    FLAG_OPEN,
    FLAG_NO_OPEN,
    FIRST_TABLE_FLAG,
};

/* The others mean something only on a pod that is yet to be created, or to be annotated again. */
static bool applies(const struct option_row *row)
{
    return !text_equal(row->name, "start") && !text_equal(row->name, "trigger") &&
           !text_equal(row->name, "inject");
}

static char *write_help(void)
{
    struct buffer help = { 0 };
    buffer_append_text(
        &help,
        "Profile a pod or a workload, print the verdict, and download the report.\n\n"
        "Usage: podprof profile [OPTIONS] KIND/NAME\n"
        "       podprof profile [OPTIONS] -l SELECTOR\n\n"
        "KIND is pod, or any kind that owns pods. The reports of a workload's pods are merged.\n"
        "Ctrl-C ends the window and keeps what was recorded.\n\n"
        "Options:\n"
        "  -l, --selector SELECTOR    The pods with these labels\n"
        "      --max-pods 10%         At most this many of the pods: a count or a percentage\n"
        "      --since 10m            Record nothing, and read the last so much of a watch's\n"
        "                             recording, or of a capture that is still running\n"
        "      --from 02:55 --to 03:05  The same by the clock, in local time. Dates and RFC 3339\n"
        "                             work too, and --to is now by default\n"
        "  -o, --output DIR           Download to here; by default a folder of the report's name\n"
        "  -o, --output json|yaml     Print the summary as data\n"
        "      --open                 Open the report without asking\n"
        "      --no-open              Do not offer to open it\n" CLUSTER_FLAGS_HELP);
    const struct option_row *row;
    for (size_t i = 0; (row = option_at(i)); i++) {
        AUTO_FREE char *text = option_help(row);
        if (applies(row))
            buffer_printf(&help, "      --%s %s\n          %s\n", row->name, row->example, text);
    }
    buffer_append_text(
        &help, "\nExamples:\n"
               "  podprof profile pod/trainer-0\n"
               "  podprof profile job/train -n research --duration 1m --profile wall\n"
               "  podprof profile job/train --since 10m\n"
               "  podprof profile -l app=web --max-pods 3 -o web-report\n\n"
               "Exit code: 0 if a report was downloaded, even a partial one; 1 if the capture or "
               "the\ndownload failed; 2 for wrong usage.\n");
    return buffer_take(&help);
}

static struct option *list_flags(void)
{
    static const struct option own[] = {
        CLUSTER_LONG_FLAGS,
        STRETCH_LONG_FLAGS,
        { "selector", required_argument, NULL, 'l' },
        { "max-pods", required_argument, NULL, FLAG_MAX_PODS },
        { "open", no_argument, NULL, FLAG_OPEN },
        { "no-open", no_argument, NULL, FLAG_NO_OPEN },
    };
    size_t rows = option_count();
    struct option *list = xcalloc(ARRAY_LENGTH(own) + rows + 1, sizeof *list);
    struct option *next = mempcpy(list, own, sizeof own);
    for (size_t i = 0; i < rows; i++)
        if (applies(option_at(i)) && !option_is_repeated(i))
            *next++ = (struct option){ option_at(i)->name, required_argument, NULL,
                                       FIRST_TABLE_FLAG + (int)i };
    return list;
}

static int take_flag(struct profile_flags *flags, int flag)
{
    struct error err;
    if (stretch_flags_take(&flags->stretch_flags, flag))
        return KEEP_PARSING;
    if (flag == 'l') {
        free(flags->labels);
        flags->labels = trim_value(text_after(optarg, "=") ? optarg + 1 : optarg);
    } else if (flag == FLAG_MAX_PODS) {
        flags->max_pods = optarg;
    } else if (flag == FLAG_OPEN || flag == FLAG_NO_OPEN) {
        flags->opening = flag == FLAG_OPEN ? OPEN_ALWAYS : OPEN_NEVER;
    } else if (flag < FIRST_TABLE_FLAG) {
        return cluster_flags_take(&flags->cluster, flag);
    } else {
        const char *name = option_at((size_t)(flag - FIRST_TABLE_FLAG))->name;
        if (!text_equal(name, "container") && !text_equal(name, "timeout"))
            flags->window_flag = name;
        if (options_set(&flags->options, name, optarg, &err) < 0) {
            error_add_context(&err, "--%s", name);
            return cluster_flags_refuse(&flags->cluster, err.message);
        }
    }
    return KEEP_PARSING;
}

static int check_stretch(struct profile_flags *flags, struct error *err)
{
    if (flags->window_flag)
        return error_invalid(
            err, "--%s is for a new window, and --since and --from read what was recorded",
            flags->window_flag);
    int64_t now_ms = clock_wall_ms();
    return stretch_flags_resolve(&flags->stretch_flags, (struct stretch_frame){ now_ms, 0, now_ms },
                                 &flags->stretch, err);
}

static int check(struct profile_flags *flags, int word_count, struct error *err)
{
    if (word_count > 1 || (flags->workload ? !workload_is_typed(flags->workload) : !flags->labels))
        return error_invalid(err, "give one KIND/NAME, such as pod/trainer-0, or -l SELECTOR");
    if (flags->options.profiler == PROFILER_NONE) {
        AUTO_FREE char *names = profiler_names(", ", " or ", false);
        return error_invalid(err, "--profile: there is nothing to do; use %s", names);
    }
    if (flags->labels && label_query_parse(flags->labels, &flags->selector, err) < 0)
        return -1;
    if (stretch_flags_are_set(&flags->stretch_flags) && check_stretch(flags, err) < 0)
        return -1;
    return options_check(&flags->options, err);
}

int profile_flags_parse(int argc, char **argv, struct profile_flags *flags)
{
    AUTO_FREE struct option *list = list_flags();
    *flags = (struct profile_flags){ .options = options_default(), .help = write_help() };
    flags->cluster = (struct cluster_flags){ "profile", flags->help, .takes_folder = true };
    for (int flag; (flag = getopt_long(argc, argv, CLUSTER_SHORT_FLAGS "l:", list, NULL)) != -1;) {
        int code = take_flag(flags, flag);
        if (code != KEEP_PARSING)
            return code;
    }
    flags->workload = argv[optind];
    struct error err;
    return check(flags, argc - optind, &err) < 0
               ? cluster_flags_refuse(&flags->cluster, err.message)
               : KEEP_PARSING;
}

void profile_flags_free(struct profile_flags *flags)
{
    json_decref(flags->selector);
    free(flags->labels);
    free(flags->help);
}
