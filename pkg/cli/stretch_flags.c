#include "cli/stretch_flags.h"

#include "api/duration.h"
#include "base/clock.h"
#include "base/memory.h"
#include "base/trim.h"
#include "cli/typed_time.h"

#include <stdio.h>
#include <sys/param.h>

/* Past this, an end that reads earlier than its start is likelier a slip than the next day's. */
#define LONGEST_OVERNIGHT_MS (16 * HOUR_MS)

struct edge {
    const char *flag, *text;
    struct typed_time time;
    int64_t ms;
};

bool stretch_flags_take(struct stretch_flags *flags, int flag)
{
    if (flag < FLAG_SINCE || flag > FLAG_TO)
        return false;
    *(flag == FLAG_SINCE ? &flags->since : flag == FLAG_FROM ? &flags->from : &flags->to) = optarg;
    return true;
}

bool stretch_flags_are_set(const struct stretch_flags *flags)
{
    return flags->since || flags->from || flags->to;
}

static int read_edge(struct edge *edge, struct stretch_frame frame, struct error *err)
{
    if (!typed_time_parse(edge->text, frame.now_ms, &edge->time) ||
        (edge->time.form == TIME_OFFSET && !frame.start_ms))
        return error_invalid(err,
                             "%s: \"%.60s\" is not a time; use one such as 02:55, \"2026-01-31 "
                             "02:55\" or \"10m ago\"",
                             edge->flag, edge->text);
    return 0;
}

static int refuse_skipped(const struct edge *edge, struct error *err)
{
    return error_invalid(err, "%s: there was no %.60s that day, as the clocks were put forward",
                         edge->flag, edge->text);
}

/* Of a time that came twice, a start takes the first and an end the last. */
static int fix_edge(struct edge *edge, struct stretch_frame frame, bool is_end, struct error *err)
{
    const struct typed_time *time = &edge->time;
    struct occurrences found;
    if (time->form != TIME_DATED) {
        edge->ms = time->form == TIME_AGO      ? frame.now_ms - time->ms
                   : time->form == TIME_OFFSET ? frame.start_ms + time->ms
                                               : time->ms;
        return 0;
    }
    if (!typed_time_find(time, 0, 0, &found))
        return refuse_skipped(edge, err);
    edge->ms = is_end ? found.last_ms : found.first_ms;
    return 0;
}

static int fix_before(struct edge *edge, int64_t limit_ms, struct error *err)
{
    struct occurrences found;
    bool exists = typed_time_find(&edge->time, limit_ms, 0, &found);
    if (found.first_ms > limit_ms)
        exists = typed_time_find(&edge->time, limit_ms, -1, &found);
    edge->ms = found.first_ms;
    return exists ? 0 : refuse_skipped(edge, err);
}

static int fix_after(struct edge *edge, int64_t start_ms, struct error *err)
{
    struct occurrences found, next;
    bool exists = typed_time_find(&edge->time, start_ms, 0, &found);
    bool next_exists = typed_time_find(&edge->time, start_ms, 1, &next);
    if (found.last_ms < start_ms && next.first_ms - start_ms <= LONGEST_OVERNIGHT_MS) {
        found = next;
        exists = next_exists;
    }
    edge->ms = found.last_ms;
    return exists ? 0 : refuse_skipped(edge, err);
}

static int read_start(const struct stretch_flags *flags, struct stretch_frame frame,
                      struct edge *from, struct error *err)
{
    *from = (struct edge){ flags->since ? "--since" : "--from", flags->since ?: flags->from,
                           .time = { TIME_EXACT, frame.start_ms } };
    AUTO_FREE char *since = trim_value(flags->since ?: "");
    int64_t length_ms = 0;
    if (flags->since && flags->from)
        return error_invalid(err, "--since and --from both say where to begin; give one");
    if (!from->text)
        return frame.start_ms ? 0 : error_invalid(err, "--to needs --from or --since");
    if (flags->since && duration_parse(since, &length_ms) && length_ms < frame.end_ms) {
        from->time.ms = frame.end_ms - length_ms;
        return length_ms > 0 ? 0
                             : error_invalid(err, "--since: give a length above 0, such as 10m");
    }
    if (read_edge(from, frame, err) == 0)
        return 0;
    return flags->since ? error_invalid(err,
                                        "--since: \"%.60s\" is not a length of time; use one "
                                        "such as 10m or 1h30m",
                                        flags->since)
                        : -1;
}

int stretch_flags_resolve(const struct stretch_flags *flags, struct stretch_frame frame,
                          struct stretch *stretch, struct error *err)
{
    struct edge from, to = { "--to", flags->to, { TIME_EXACT, frame.end_ms } };
    if (read_start(flags, frame, &from, err) < 0 || (to.text && read_edge(&to, frame, err) < 0))
        return -1;
    bool has_day = to.time.form != TIME_OF_DAY;
    if (has_day && fix_edge(&to, frame, true, err) < 0)
        return -1;
    int64_t limit_ms = has_day ? MIN(to.ms, frame.end_ms) : frame.end_ms;
    if (from.time.form == TIME_OF_DAY ? fix_before(&from, limit_ms, err) < 0
                                      : fix_edge(&from, frame, false, err) < 0)
        return -1;
    if (!has_day &&
        (from.text ? fix_after(&to, from.ms, err) : fix_before(&to, frame.end_ms, err)) < 0)
        return -1;
    if (from.ms >= frame.now_ms && !frame.start_ms)
        return error_invalid(err, "%s: %s has not come yet", from.flag,
                             local_time_format(from.ms).text);
    if (from.ms >= to.ms && !to.text)
        return error_invalid(err, "%s: %s is after the recording's end, %s", from.flag,
                             local_time_format(from.ms).text, local_time_format(to.ms).text);
    if (from.ms >= to.ms)
        return error_invalid(err, "--to: %s is not after %s, %s", local_time_format(to.ms).text,
                             from.text ? from.flag : "the recording's start",
                             local_time_format(from.ms).text);
    /* What is still to come is not missing. */
    *stretch = (struct stretch){ MAX(from.ms, 0), MIN(to.ms, MAX(frame.now_ms, frame.end_ms)) };
    stretch->to_ms = stretch->to_ms > stretch->from_ms ? stretch->to_ms : to.ms;
    return 0;
}

void stretch_flags_confirm(const struct stretch *stretch)
{
    fprintf(stderr, "Reading the recording from %s to %s.\n",
            local_time_format(stretch->from_ms).text, local_time_format(stretch->to_ms).text);
}
