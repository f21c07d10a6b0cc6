#include "api/stretch.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/trim.h"

#include <string.h>

#define DATE_LENGTH (sizeof "2000-01-01" - 1)
#define MINUTES_LENGTH (sizeof "2000-01-01T00:00" - 1)

static const json_t *field_of(const json_t *object, const char *name)
{
    return json_at(object, "spec", name) ?: json_at(object, "spec", "template", name);
}

bool stretch_is_asked(const json_t *object)
{
    return field_of(object, "from") || field_of(object, "to");
}

/* RFC 3339, also with a space for the T, no seconds, UTC for the Z, or no colon in the offset. A
 * time with no zone is refused, as the controller cannot know the writer's. */
static bool parse_time(const char *typed, int64_t *time_ms)
{
    if (strlen(typed) <= MINUTES_LENGTH || !strchr("Tt ", typed[DATE_LENGTH]))
        return false;
    const char *seconds = typed + MINUTES_LENGTH;
    int seconds_length = (int)strspn(seconds, ":.0123456789");
    const char *zone = seconds + seconds_length + strspn(seconds + seconds_length, " ");
    if (strcasecmp(zone, "z") == 0 || strcasecmp(zone, "utc") == 0)
        zone = "+00:00";
    size_t zone_length = strlen(zone);
    if (zone_length != sizeof "+0000" - 1 && (zone_length != sizeof "+00:00" - 1 || zone[3] != ':'))
        return false;
    AUTO_FREE char *plain =
        xasprintf("%.10sT%.5s%.*s%.3s:%s", typed, typed + DATE_LENGTH + 1, seconds_length ?: 3,
                  seconds_length ? seconds : ":00", zone, zone + zone_length - 2);
    return clock_parse(plain, time_ms);
}

static int read_time(const json_t *object, const char *name, int64_t *time_ms, struct error *err)
{
    AUTO_FREE char *text = trim_value(json_string_value(field_of(object, name)));
    if (parse_time(text, time_ms))
        return 0;
    return error_invalid(err,
                         "spec.%s: \"%.40s\" is not a time with its date and zone; use one such as "
                         "2026-01-31T02:55:00Z",
                         name, text);
}

int stretch_read(const json_t *object, struct stretch *stretch, struct error *err)
{
    struct stretch read = { .to_ms = json_time_at(object, "metadata", "creationTimestamp") };
    if (!field_of(object, "from"))
        return error_invalid(err, "spec.from is missing, and spec.to needs it");
    if (read_time(object, "from", &read.from_ms, err) < 0 ||
        (field_of(object, "to") && read_time(object, "to", &read.to_ms, err) < 0))
        return -1;
    if (read.from_ms >= read.to_ms)
        return error_invalid(err, "spec.from: %s is not before %s, %s",
                             clock_format(read.from_ms, 0).text,
                             field_of(object, "to") ? "spec.to" : "the time of this request",
                             clock_format(read.to_ms, 0).text);
    *stretch = read;
    return 0;
}

void stretch_to_spec(const struct stretch *stretch, json_t *spec)
{
    json_object_set_new(spec, "from", json_string(clock_format(stretch->from_ms, 3).text));
    json_object_set_new(spec, "to", json_string(clock_format(stretch->to_ms, 3).text));
}
