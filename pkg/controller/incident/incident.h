/* An incident: one trouble of one job, however many of its watches noticed it.
 *
 * A watch's status.incidents has an entry for each of its alarms that has been dealt with, with a
 * copy of the incident that the alarm belongs to. An alarm and its entry go together, so nothing is
 * raised twice, whatever becomes of the controller or of the incident's own Capture. */
#pragma once

#include "api/alarm.h"

/* Texts are borrowed. */
struct incident {
    const char *name; /* of its Capture or CaptureSet */
    bool is_set;
    enum alarm_kind kind;
    int64_t from_ms, to_ms;

    /* From its first alarm. */
    int64_t since_ms, at_ms;
    const char *pod, *container, *rank, *message;
    int64_t pid;

    int64_t revision; /* of several copies, the highest counts */
    bool is_raised;   /* false while it has only been given its name */
    bool has_relapsed;
    int64_t recovered_ms;
    int64_t ended_ms; /* the job, or its watch, ended without recovering */
};

/* False for the entry of an alarm that belongs to no incident. */
bool incident_from_entry(const json_t *entry, struct incident *incident);
/* `incident` may be NULL. */
json_t *incident_to_entry(const struct incident *incident, const char *alarm_id);
const char *incident_entry_alarm(const json_t *entry);
/* What users read of it. With `with_nulls` it is a merge patch, which removes what is not so. */
json_t *incident_to_json(const struct incident *incident, bool with_nulls);

bool incident_is_open(const struct incident *incident);
