#include "api/alarm.h"

#include "api/fields.h"
#include "base/buffer.h"
#include "base/text.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

#define SEPARATORS ", \t\r\n"
#define ALL_KINDS_TEXT "true"
#define NO_KIND_TEXT "record"

static const char *const kind_names[] = { "hang", "slowdown", "crash",
                                          "memory" }; /* not a profiler */

_Static_assert(ARRAY_LENGTH(kind_names) == ALARM_KIND_COUNT, "each kind has a name");

struct stored_alarm {
    const char *kind, *rank, *message;
    int64_t since_ms, at_ms, recovered_ms, pid;
    bool waits_for_ranks;
};

#define STORED(...) FIELD(struct stored_alarm, __VA_ARGS__)

static const struct field stored_fields[] = {
    { STORED(kind, TEXT, "kind") },
    { STORED(since_ms, TIME, "since") },
    { STORED(at_ms, TIME, "at") },
    { STORED(recovered_ms, TIME, "recoveredAt") },
    { STORED(pid, INT, "pid") },
    { STORED(rank, TEXT, "rank") },
    { STORED(message, TEXT, "message") },
    { STORED(waits_for_ranks, BOOL, "waitsForRanks") },
    { 0 },
};

const char *alarm_kind_name(enum alarm_kind kind)
{
    return kind_names[kind];
}

bool alarm_kind_find(const char *name, enum alarm_kind *kind)
{
    for (enum alarm_kind known = 0; name && known < ALARM_KIND_COUNT; known++) {
        if (strcasecmp(name, kind_names[known]) == 0) {
            *kind = known;
            return true;
        }
    }
    return false;
}

int alarm_kinds_parse(const char *text, unsigned *kinds, struct error *err)
{
    AUTO_FREE char *words = xstrdup(text ?: "");
    char *rest = NULL, *word = strtok_r(words, SEPARATORS, &rest);
    unsigned found = 0;
    do {
        enum alarm_kind kind;
        if (alarm_kind_find(word, &kind))
            found |= ALARM_BIT(kind);
        else if (word && strcasecmp(word, ALL_KINDS_TEXT) == 0)
            found = ALARM_ALL_KINDS;
        else if (!word || strcasecmp(word, NO_KIND_TEXT) != 0)
            return error_invalid(err,
                                 "\"%.40s\" is no kind of incident; use true, record, or a list of "
                                 "hang, slowdown, crash and memory",
                                 word ?: "");
    } while ((word = strtok_r(NULL, SEPARATORS, &rest)));
    *kinds = found;
    return 0;
}

char *alarm_kinds_format(unsigned kinds)
{
    if (kinds == 0 || kinds == ALARM_ALL_KINDS)
        return xstrdup(kinds ? ALL_KINDS_TEXT : NO_KIND_TEXT);
    struct buffer text = { 0 };
    for (enum alarm_kind kind = 0; kind < ALARM_KIND_COUNT; kind++)
        if (kinds & ALARM_BIT(kind))
            buffer_printf(&text, "%s%s", text.size ? "," : "", kind_names[kind]);
    return buffer_take(&text);
}

json_t *alarm_to_json(const struct alarm *alarm)
{
    struct stored_alarm stored = {
        .kind = kind_names[alarm->kind],
        .rank = *alarm->rank ? alarm->rank : NULL,
        .message = *alarm->message ? alarm->message : NULL,
        .since_ms = alarm->since_ms,
        .at_ms = alarm->at_ms,
        .recovered_ms = alarm->recovered_ms,
        .pid = alarm->pid,
        .waits_for_ranks = alarm->waits_for_ranks,
    };
    json_t *object = json_object();
    fields_write(stored_fields, 0, &stored, object);
    return object;
}

bool alarm_from_json(const json_t *object, struct alarm *alarm)
{
    struct stored_alarm stored = { 0 };
    enum alarm_kind kind;
    fields_read(stored_fields, 0, &stored, object);
    if (!alarm_kind_find(stored.kind, &kind) || !stored.at_ms)
        return false;
    *alarm = (struct alarm){ kind,         stored.since_ms ?: stored.at_ms,
                             stored.at_ms, stored.recovered_ms,
                             stored.pid,   .waits_for_ranks = stored.waits_for_ranks };
    snprintf(alarm->rank, sizeof alarm->rank, "%s", stored.rank ?: "");
    snprintf(alarm->message, sizeof alarm->message, "%s", stored.message ?: "");
    return true;
}

json_t *alarms_to_json(const struct alarm *alarms, size_t count)
{
    json_t *array = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(array, alarm_to_json(&alarms[i]));
    return array;
}
