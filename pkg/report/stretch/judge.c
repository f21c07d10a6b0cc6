#include "report/stretch/judge.h"

#include "api/duration.h"
#include "base/buffer.h"
#include "base/clock.h"
#include "base/text.h"
#include "causes/cause.h"
#include "causes/causes.h"
#include "report/formats.h"
#include "report/merge/diff_causes.h"
#include "report/stretch/incident.h"

#include <math.h>
#include <sys/param.h>

enum {
    MAX_CHANGES_IN_VERDICT = 2,
    MAX_STACKS = 256,
};

#define LEAST_PACE_CHANGE 0.1
#define LEAST_WAIT_GROWTH 0.15

/* The mean over as much of the range as it was resolved in; 0 if that is none. */
static double pace_in(const json_t *pace, struct time_range range)
{
    double steps = 0, all_ms = 0;
    size_t index;
    json_t *part;
    json_array_foreach(pace, index, part) {
        int64_t start_ms = json_time_at(part, "start"), end_ms = json_time_at(part, "end");
        int64_t shared_ms = MIN(end_ms, range.to_ms) - MAX(start_ms, range.from_ms);
        /* One that lies across the range's edge may be of either side. */
        if (shared_ms <= 0 ||
            4 * shared_ms < 3 * MIN(end_ms - start_ms, range.to_ms - range.from_ms))
            continue;
        steps += (double)shared_ms * json_number_value(json_at(part, "stepsPerSecond"));
        all_ms += (double)shared_ms;
    }
    return all_ms > 0 ? steps / all_ms : 0;
}

static json_t *describe_part(const json_t *pace, struct time_range range)
{
    double steps = pace_in(pace, range);
    return json_pack("{ss ss so*}", "from", clock_format(range.from_ms, 3).text, "to",
                     clock_format(range.to_ms, 3).text, "stepsPerSecond",
                     steps > 0 ? json_real(round(1000 * steps) / 1000) : NULL);
}

static bool is_a_place(const json_t *cause)
{
    const char *code = json_text_at(cause, "code");
    return text_equal(code, "HotFunction") || text_equal(code, "BlockingCall");
}

/* The cause among `now` that has gained the largest share since `before`, or NULL. */
static json_t *find_worse(json_t *now, json_t *before)
{
    json_auto_t *later = json_pack("{sO*}", "causes", now);
    json_auto_t *earlier = json_pack("{sO*}", "causes", before);
    json_auto_t *rows = diff_causes(earlier, later);
    json_t *worst = NULL, *row;
    double most = 0;
    size_t index;
    json_array_foreach(rows, index, row) {
        double gain = json_number_value(json_at(row, "afterPercent")) -
                      json_number_value(json_at(row, "beforePercent"));
        /* The other ranks' causes follow from a straggler. */
        gain += gain > 0 && text_equal(json_text_at(row, "code"), "Straggler") ? 100 : 0;
        json_t *cause = json_find(now, "message", json_text_at(row, "message"));
        if (cause && diff_cause_is_worse(row) && gain > most) {
            worst = cause;
            most = gain;
        }
    }
    return worst;
}

static const struct rank *find_most_grown(const struct inquest *inquest)
{
    const struct rank *most = NULL;
    double growth = 0;
    for (size_t i = 0; i < inquest->ranks->count; i++) {
        const struct suspect *suspect = suspect_of(inquest->suspects, &inquest->ranks->list[i]);
        if (suspect->growth > growth) {
            most = &inquest->ranks->list[i];
            growth = suspect->growth;
        }
    }
    return most;
}

static json_t *of_rank(const struct inquest *inquest, const struct rank *rank, json_t *cause)
{
    const struct ranks *ranks = inquest->ranks;
    size_t alike = 0;
    for (size_t i = 0; i < ranks->count; i++)
        alike +=
            json_equal(json_at(suspect_of(inquest->suspects, &ranks->list[i])->grown, "function"),
                       json_at(suspect_of(inquest->suspects, rank)->grown, "function"));
    json_t *copy = json_copy(cause);
    if (ranks->count < 2)
        return copy;
    AUTO_FREE char *title = rank_title(rank);
    const char *message = json_text_at(cause, "message");
    json_object_set_new(copy, "message",
                        alike > 1 ? json_textf("In %zu of %zu ranks, such as %s: %s", alike,
                                               ranks->count, title, message)
                                  : json_textf("In %s: %s", title, message));
    if (alike <= 1)
        cause_name_rank(copy, ranks, rank);
    return copy;
}

/* A rule has a threshold, which a cause may cross by chance, or stay below though it is new. So a
 * place counts only if its share has grown, and then it needs no rule. */
static json_t *find_new_cause(const struct inquest *inquest, json_t *before)
{
    json_t *worse = find_worse(inquest->causes, before);
    const struct rank *rank = find_most_grown(inquest);
    const struct suspect *suspect = rank ? suspect_of(inquest->suspects, rank) : NULL;
    if (worse &&
        (!is_a_place(worse) ||
         (suspect && json_equal(json_at(worse, "function"), json_at(suspect->grown, "function")))))
        return json_incref(worse);
    rank = rank ?: suspects_alarmed(inquest->suspects, inquest->ranks);
    if (!rank)
        return NULL;
    suspect = suspect_of(inquest->suspects, rank);
    json_t *own =
        suspect->before_causes ? find_worse(suspect->causes, suspect->before_causes) : NULL;
    own = own && !is_a_place(own) ? own : suspect->grown;
    return own ? of_rank(inquest, rank, own) : NULL;
}

static json_t *describe_no_new_cause(const struct inquest *inquest)
{
    const struct ranks *ranks = inquest->ranks;
    json_auto_t *causes = json_array();
    double now = ranks->count > 1 ? ranks->list[0].share : 0;
    double before = now > 0 ? suspect_of(inquest->suspects, ranks->list)->before_share : 0;
    if (inquest->suspects->before_seconds > 0 && now - before >= LEAST_WAIT_GROWTH)
        return json_incref(cause_add(causes, "Slowdown", now, NULL,
                                     "Look at the network, and for a rank that is not watched.",
                                     "Every rank waits in collectives for at least %.0f%% of the "
                                     "time, against %.0f%% before.",
                                     100 * now, 100 * before));
    return json_incref(cause_add(
        causes, "Slowdown", NAN, NULL,
        "Look for what slows all of its work alike, such as larger inputs or a busy node.",
        "No one place has a clearly larger share of the loop's time than before."));
}

/* What the rules call a hang or a place there is the same time under another name. */
static void drop_rivals(json_t *causes, const json_t *lead)
{
    for (size_t i = json_array_size(causes); i-- > 0;) {
        const json_t *cause = json_array_get(causes, i);
        if (cause != lead && json_equal(json_at(cause, "code"), json_at(lead, "code")) &&
            json_equal(json_at(cause, "function"), json_at(lead, "function")))
            json_array_remove(causes, i);
    }
}

static void lead_slowdown(const struct inquest *inquest, json_t *fresh)
{
    json_auto_t *lead = json_incref(fresh) ?: describe_no_new_cause(inquest);
    drop_rivals(inquest->causes, lead);
    causes_put_first(inquest->causes, lead);
}

/* A larger place that was there all along, such as a sleep, is not what the reader asks about. */
static void lead_with_new_cause(const struct inquest *inquest, json_t *fresh, json_t *fields)
{
    lead_slowdown(inquest, fresh);
    AUTO_FREE char *verdict = summary_verdict(fields);
    json_object_set_new(fields, "verdict", json_text(verdict));
}

static json_t *list_stacks(const struct inquest *inquest)
{
    json_t *list = json_array();
    const struct ranks *ranks = inquest->ranks;
    /* Each rank's loop comes before any other thread, so that a limit spares those. */
    for (int is_rest = 0; is_rest < 2; is_rest++) {
        for (const struct rank *rank = ranks->list; rank < ranks->list + ranks->count; rank++) {
            size_t index;
            json_t *stack;
            json_array_foreach(suspect_of(inquest->suspects, rank)->stacks, index, stack) {
                if ((index > 0) != is_rest || json_array_size(list) == MAX_STACKS)
                    continue;
                if (rank->number != NO_RANK)
                    json_object_set_new(stack, "rank", json_textf("%lld", (long long)rank->number));
                if (rank->source.pod)
                    json_object_set_new(stack, "pod", json_text(rank->source.pod));
                json_array_append(list, stack);
            }
        }
    }
    return list;
}

static json_t *describe_incident(const struct inquest *inquest)
{
    json_auto_t *context = json_object();
    stretch_spec_write(&inquest->suspects->spec, context);
    json_t *incident = json_incref(json_at(context, "incident"));
    json_auto_t *stacks = list_stacks(inquest);
    if (json_array_size(stacks) > 0)
        json_object_set(incident, "stacks", stacks);
    /* The alarm's are of whichever rank noticed first. */
    const json_t *lead = json_array_get(inquest->causes, 0);
    static const char *const keys[] = { "rank", "pod", "pid" };
    for (size_t i = 0; i < ARRAY_LENGTH(keys); i++)
        if (json_object_set(incident, keys[i], json_at(lead, keys[i])) < 0)
            json_object_del(incident, keys[i]);
    return incident;
}

static bool append_pace(struct buffer *text, const json_t *stretch)
{
    double now = json_number_value(json_at(stretch, "judged", "stepsPerSecond"));
    double before = json_number_value(json_at(stretch, "before", "stepsPerSecond"));
    if (now <= 0 || before <= 0 || fabs(now / before - 1) < LEAST_PACE_CHANGE)
        return false;
    buffer_printf(text, " The pace %s from %.3g to %.3g steps a second.",
                  now < before ? "fell" : "rose", before, now);
    return true;
}

static void append_changes(struct buffer *text, const json_t *stretch, double before_s)
{
    const json_t *changes = json_at(stretch, "changes");
    struct duration_text length = duration_format((int64_t)round(before_s) * SECOND_MS);
    if (!changes) {
        buffer_append_text(text, " Nothing was recorded before it to compare with.");
        return;
    }
    if (json_array_size(changes) > 0)
        buffer_printf(text, " Against the %s before:", length.text);
    for (size_t i = 0; i < json_array_size(changes) && i < MAX_CHANGES_IN_VERDICT; i++) {
        AUTO_FREE char *sentence = diff_cause_sentence(json_array_get(changes, i));
        buffer_printf(text, " %s", sentence);
    }
    if (!append_pace(text, stretch) && json_array_size(changes) == 0)
        buffer_printf(text, " Nothing differs from the %s before.", length.text);
}

static void set_verdict(const struct suspects *suspects, json_t *fields)
{
    const struct stretch_spec *spec = &suspects->spec;
    const json_t *stretch = json_at(fields, "stretch");
    AUTO_BUFFER struct buffer text = { 0 };
    if (!spec->is_incident) {
        buffer_append_text(&text, json_text_at(fields, "verdict") ?: "");
        append_changes(&text, stretch, suspects->before_seconds);
    } else {
        if (spec->alarm.kind == ALARM_SLOWDOWN) {
            buffer_printf(&text, "The job has been slower since %s.",
                          stretch_time_of_day(stretch_judged(spec).from_ms).text);
            append_pace(&text, stretch);
            buffer_append_text(&text, " ");
        }
        AUTO_FREE char *cause = causes_verdict(fields);
        buffer_append_text(&text, cause ?: "");
        if (spec->alarm.recovered_ms)
            buffer_printf(&text, " It recovered at %s.",
                          stretch_time_of_day(spec->alarm.recovered_ms).text);
    }
    json_object_set_new(fields, "verdict", json_text(buffer_text(&text)));
}

/* A place that only crossed a rule's threshold is no change, and one that grew below it is. */
static json_t *list_changes(json_t *causes, json_t *before, json_t *fresh)
{
    json_auto_t *later = json_pack("{s[O*]}", "causes", fresh);
    json_auto_t *earlier = json_pack("{so}", "causes", json_copy(before) ?: json_array());
    size_t index;
    json_t *cause;
    json_array_foreach(causes, index, cause)
        if (!fresh || !json_equal(json_at(cause, "code"), json_at(fresh, "code")) ||
            !json_equal(json_at(cause, "function"), json_at(fresh, "function")))
            json_array_append(json_at(later, "causes"), cause);
    if (json_number_value(json_at(fresh, "beforePercent")) >= 1)
        json_array_insert_new(json_at(earlier, "causes"), 0,
                              json_pack("{sO sO* sO}", "code", json_at(fresh, "code"), "function",
                                        json_at(fresh, "function"), "percent",
                                        json_at(fresh, "beforePercent")));
    json_t *rows = diff_causes(earlier, later);
    for (size_t i = json_array_size(rows); i-- > 0;) {
        const json_t *row = json_array_get(rows, i);
        double percent =
            json_number_value(json_at(row, "afterPercent") ?: json_at(row, "beforePercent"));
        bool is_fresh = fresh && json_equal(json_at(row, "message"), json_at(fresh, "message"));
        if (is_a_place(row) && !is_fresh &&
            (diff_cause_is_worse(row) || percent < 200 * LEAST_CAUSE_SHARE))
            json_array_remove(rows, i);
    }
    return rows;
}

void stretch_judge(const struct suspects *suspects, const struct ranks *ranks, const json_t *before,
                   json_t *fields)
{
    const struct stretch_spec *spec = &suspects->spec;
    if (!json_at(fields, "causes"))
        json_object_set_new(fields, "causes", json_array());
    struct inquest inquest = { suspects, ranks, json_at(fields, "causes") };
    json_t *stretch = json_pack("{ss ss so}", "from", clock_format(spec->from_ms, 3).text, "to",
                                clock_format(spec->to_ms, 3).text, "judged",
                                describe_part(suspects->pace, stretch_judged(spec)));
    json_object_set_new(fields, "stretch", stretch);
    json_object_set(fields, "pace", suspects->pace);
    json_auto_t *fresh = NULL;
    if (suspects->before_seconds > 0) {
        json_t *earlier = json_at(before, "causes");
        fresh = find_new_cause(&inquest, earlier);
        json_object_set_new(stretch, "before", describe_part(suspects->pace, stretch_before(spec)));
        json_object_set_new(stretch, "changes", list_changes(inquest.causes, earlier, fresh));
    } else {
        fresh = json_incref(json_array_get(inquest.causes, 0));
    }
    if (spec->is_incident) {
        if (spec->alarm.kind == ALARM_HANG)
            incident_lead_hang(&inquest);
        else if (spec->alarm.kind == ALARM_CRASH)
            incident_lead_crash(&inquest);
        else if (spec->alarm.kind == ALARM_MEMORY)
            incident_lead_memory(&inquest);
        else
            lead_slowdown(&inquest, fresh);
        json_object_set_new(fields, "incident", describe_incident(&inquest));
    } else if (fresh && is_a_place(json_array_get(inquest.causes, 0))) {
        lead_with_new_cause(&inquest, fresh, fields);
    }
    set_verdict(suspects, fields);
}

void stretch_summarise(const struct stretch_spec *spec, const struct stretch_parts *parts,
                       bool has_end, json_t *summary)
{
    json_t *exit = json_is_object(json_at(summary, "exit")) ? json_at(summary, "exit") : NULL;
    AUTO(ranks_free) struct ranks ranks;
    AUTO(suspects_free) struct suspects suspects = { *spec };
    ranks_init(&ranks);
    ranks_add(&ranks, &parts->judged, (struct rank_source){ .number = NO_RANK }, exit);
    suspects_add(&suspects, &ranks, 0, parts, exit, has_end);
    ranks_settle(&ranks);
    json_auto_t *before = suspects.before_seconds > 0 ? causes_find(&parts->before, NULL) : NULL;
    stretch_judge(&suspects, &ranks, before, summary);
}
