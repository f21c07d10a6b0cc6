#include "api/watch.h"

#include "api/duration.h"
#include "base/clock.h"
#include "base/memory.h"
#include "base/trim.h"

#include <string.h>

#define DEFAULT_KEEP_MS DAY_MS
/* The store is written once a minute. */
#define SHORTEST_KEEP_MS MINUTE_MS
#define LONGEST_KEEP_MS (30 * DAY_MS)
#define MAX_VALUE_BYTES 256

static const char *const words_for_on[] = { "yes", "on", "enabled", "1", "all", NULL };
static const char *const words_for_off[] = { "false", "no", "off", "disabled", "0", "none", NULL };

struct watch_options watch_default(void)
{
    return (struct watch_options){ .keep_ms = DEFAULT_KEEP_MS };
}

static int check_length(const char *value, const char *example, struct error *err)
{
    if (value && strnlen(value, MAX_VALUE_BYTES + 1) > MAX_VALUE_BYTES)
        return error_invalid(err, "the value has over %d bytes; use one such as %s",
                             MAX_VALUE_BYTES, example);
    return 0;
}

static bool is_among(const char *const *words, const char *text)
{
    while (*words && strcasecmp(*words, text) != 0)
        words++;
    return *words;
}

int watch_parse(struct watch_options *watch, const char *value, struct error *err)
{
    if (check_length(value, "true", err) < 0)
        return -1;
    AUTO_FREE char *list = trim_value(value);
    for (char *at = list; (at = strpbrk(at, LIST_SEPARATORS)); at++)
        *at = ',';
    struct watch_options parsed = { !is_among(words_for_off, list), .keep_ms = watch->keep_ms };
    if (is_among(words_for_on, list))
        parsed.kinds = ALARM_ALL_KINDS;
    else if (parsed.is_on && alarm_kinds_parse(list, &parsed.kinds, err) < 0)
        return -1;
    *watch = parsed;
    return 0;
}

int watch_parse_keep(struct watch_options *watch, const char *value, struct error *err)
{
    if (check_length(value, "24h", err) < 0)
        return -1;
    AUTO_FREE char *text = trim_value(value);
    int64_t keep_ms = 0;
    if (!duration_parse(text, &keep_ms))
        return error_invalid(err, "\"%.40s\" is not a duration; use one such as 24h or 7d", text);
    if (keep_ms < SHORTEST_KEEP_MS || keep_ms > LONGEST_KEEP_MS)
        return error_invalid(err, "\"%.40s\" is not between %s and %s; use one such as 24h or 7d",
                             text, duration_format(SHORTEST_KEEP_MS).text,
                             duration_format(LONGEST_KEEP_MS).text);
    watch->keep_ms = keep_ms;
    return 0;
}

static int read_field(const json_t *spec, const char *name,
                      int (*parse)(struct watch_options *, const char *, struct error *),
                      struct watch_options *watch, struct error *err)
{
    const json_t *field = json_at(spec, name);
    if (!field)
        return 0;
    AUTO_FREE char *value = json_is_string(field) ? xstrdup(json_string_value(field))
                                                  : json_dumps(field, JSON_ENCODE_ANY);
    return parse(watch, value, err) < 0 ? error_wrap(err, "spec.%s", name) : 0;
}

int watch_from_spec(const json_t *spec, struct watch_options *watch, struct error *err)
{
    struct watch_options parsed = watch_default();
    if (read_field(spec, "watch", watch_parse, &parsed, err) < 0 ||
        read_field(spec, "keep", watch_parse_keep, &parsed, err) < 0)
        return -1;
    *watch = parsed;
    return 0;
}

void watch_to_spec(const struct watch_options *watch, json_t *spec)
{
    AUTO_FREE char *kinds = alarm_kinds_format(watch->kinds);
    json_object_set_new(spec, "watch", json_string(kinds));
    json_object_set_new(spec, "keep", json_string(duration_format(watch->keep_ms).text));
}

bool capture_is_watch(const json_t *capture)
{
    return json_at(capture, "spec", "watch");
}
