#include "controller/incident/incident.h"

#include "api/fields.h"

#define INCIDENT(...) FIELD(struct incident, __VA_ARGS__)

enum {
    FOR_USERS = 1,
    FOR_US = 2,
};

static const struct field fields[] = {
    { INCIDENT(since_ms, TIME, "since") },
    { INCIDENT(at_ms, TIME, "at") },
    { INCIDENT(pod, TEXT, "pod") },
    { INCIDENT(rank, TEXT, "rank") },
    { INCIDENT(pid, INT, "pid") },
    { INCIDENT(message, TEXT, "message") },
    { INCIDENT(recovered_ms, TIME, "recoveredAt") },
    { INCIDENT(ended_ms, TIME, "endedAt") },
    { INCIDENT(name, TEXT, "name"), FOR_US },
    { INCIDENT(is_set, BOOL, "isSet"), FOR_US },
    { INCIDENT(container, TEXT, "container"), FOR_US },
    { INCIDENT(from_ms, TIME, "from"), FOR_US },
    { INCIDENT(to_ms, TIME, "to"), FOR_US },
    { INCIDENT(revision, INT, "revision"), FOR_US },
    { INCIDENT(is_raised, BOOL, "raised"), FOR_US },
    { INCIDENT(has_relapsed, BOOL, "relapsed"), FOR_US },
    { 0 },
};

bool incident_from_entry(const json_t *entry, struct incident *incident)
{
    *incident = (struct incident){ 0 };
    fields_read(fields, FOR_US, incident, entry);
    return incident->name && alarm_kind_find(json_text_at(entry, "kind"), &incident->kind);
}

static json_t *encode(const struct incident *incident, unsigned variants)
{
    json_t *object = json_pack("{ss}", "kind", alarm_kind_name(incident->kind));
    fields_write(fields, variants, incident, object);
    return object;
}

json_t *incident_to_entry(const struct incident *incident, const char *alarm_id)
{
    json_t *entry = incident ? encode(incident, FOR_US) : json_object();
    json_object_set_new(entry, "alarm", json_string(alarm_id));
    return entry;
}

const char *incident_entry_alarm(const json_t *entry)
{
    return json_text_at(entry, "alarm");
}

json_t *incident_to_json(const struct incident *incident, bool with_nulls)
{
    json_t *object = encode(incident, FOR_USERS);
    if (with_nulls)
        json_object_update_missing_new(object, json_pack("{sn sn}", "recoveredAt", "endedAt"));
    return object;
}

bool incident_is_open(const struct incident *incident)
{
    return !incident->recovered_ms && !incident->ended_ms;
}
