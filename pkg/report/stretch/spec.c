#include "report/stretch.h"

#include "base/clock.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#define LEAST_BEFORE_MS MINUTE_MS
#define MOST_BEFORE_MS (10 * MINUTE_MS)
/* The rules take a sleep for a hang only if they saw the loop move. */
#define HANG_LEAD_MS (2 * SECOND_MS)
/* Short enough for the rules to keep each second apart. */
#define CRASH_LEAD_MS (2 * MINUTE_MS)
#define LEAST_GROWTH_MS (20 * SECOND_MS)
/* A detector knows the start of the trouble only to about this. */
#define ONSET_DOUBT_MS (2 * SECOND_MS)
/* It sees the job go on for a while before it says that it has recovered. */
#define RECOVERY_DOUBT_MS (5 * SECOND_MS)
#define LEAST_JUDGED_MS (5 * SECOND_MS)

struct stretch_spec stretch_spec_new(int64_t from_ms, int64_t to_ms, const struct alarm *alarm)
{
    struct stretch_spec spec = { from_ms, to_ms, .is_incident = alarm != NULL };
    if (alarm)
        spec.alarm = *alarm;
    return spec;
}

void stretch_spec_write(const struct stretch_spec *spec, json_t *context)
{
    json_object_set_new(context, "stretch",
                        json_pack("{ss ss}", "from", clock_format(spec->from_ms, 3).text, "to",
                                  clock_format(spec->to_ms, 3).text));
    json_object_del(context, "incident");
    if (!spec->is_incident)
        return;
    json_t *incident = alarm_to_json(&spec->alarm);
    if (spec->pod[0])
        json_object_set_new(incident, "pod", json_text(spec->pod));
    json_object_set_new(context, "incident", incident);
}

struct stretch_spec stretch_spec_read(const json_t *context)
{
    struct stretch_spec spec = { json_time_at(context, "stretch", "from"),
                                 json_time_at(context, "stretch", "to") };
    if (spec.from_ms < 0 || spec.to_ms <= spec.from_ms)
        return (struct stretch_spec){ 0 };
    spec.is_incident = alarm_from_json(json_at(context, "incident"), &spec.alarm);
    snprintf(spec.pod, sizeof spec.pod, "%s", json_text_at(context, "incident", "pod") ?: "");
    return spec;
}

struct time_range stretch_shown(const struct stretch_spec *spec)
{
    return (struct time_range){ spec->from_ms, spec->to_ms };
}

static int64_t onset_ms(const struct stretch_spec *spec)
{
    int64_t since_ms = spec->alarm.since_ms ?: spec->alarm.at_ms;
    return MAX(MIN(since_ms, spec->to_ms - LEAST_JUDGED_MS), spec->from_ms);
}

struct time_range stretch_judged(const struct stretch_spec *spec)
{
    struct time_range range = stretch_shown(spec);
    if (!spec->is_incident)
        return range;
    const struct alarm *alarm = &spec->alarm;
    int64_t from_ms = onset_ms(spec);
    if (alarm->recovered_ms >= from_ms + LEAST_JUDGED_MS)
        range.to_ms = MIN(range.to_ms, MAX(alarm->recovered_ms - RECOVERY_DOUBT_MS, alarm->at_ms));
    if (alarm->kind == ALARM_HANG)
        from_ms -= HANG_LEAD_MS;
    else if (alarm->kind == ALARM_CRASH)
        from_ms -= CRASH_LEAD_MS;
    else if (alarm->kind == ALARM_MEMORY)
        from_ms = MIN(from_ms, range.to_ms - LEAST_GROWTH_MS);
    range.from_ms = MAX(range.from_ms, from_ms);
    return range;
}

struct time_range stretch_before(const struct stretch_spec *spec)
{
    if (spec->is_incident)
        return (struct time_range){ spec->from_ms, stretch_judged(spec).from_ms - ONSET_DOUBT_MS };
    int64_t length_ms = MIN(MAX(spec->to_ms - spec->from_ms, LEAST_BEFORE_MS), MOST_BEFORE_MS);
    return (struct time_range){ spec->from_ms - length_ms, spec->from_ms };
}

struct time_range stretch_needed(const struct stretch_spec *spec)
{
    return (struct time_range){ stretch_before(spec).from_ms, spec->to_ms };
}

struct time_of_day stretch_time_of_day(int64_t wall_ms)
{
    struct time_text full = clock_format(wall_ms, 0);
    struct time_of_day time;
    const char *hour = strchr(full.text, 'T');
    snprintf(time.text, sizeof time.text, "%.8s UTC", hour ? hour + 1 : "");
    return time;
}
