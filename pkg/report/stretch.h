/* A report of a stretch: a part of a recording, by the clock, and perhaps the incident in it. Its
 * raw folder is an ordinary one whose context says so, and converts to the same report again. */
#pragma once

#include "api/alarm.h"

struct stretch_spec {
    int64_t from_ms, to_ms; /* `to_ms` is 0 for a whole capture */
    bool is_incident;
    struct alarm alarm;
    char pod[256]; /* whose alarm that is, or "" */
};

/* Of the wall clock, without its end. */
struct time_range {
    int64_t from_ms, to_ms;
};

/* `alarm` may be NULL. */
struct stretch_spec stretch_spec_new(int64_t from_ms, int64_t to_ms, const struct alarm *alarm);
/* As the fields "stretch" and "incident" of a context. Reading leaves it zero if there are none. */
void stretch_spec_write(const struct stretch_spec *spec, json_t *context);
struct stretch_spec stretch_spec_read(const json_t *context);

/* What the report shows. */
struct time_range stretch_shown(const struct stretch_spec *spec);
/* What its causes are of: all of it, or the incident without the lead-up. */
struct time_range stretch_judged(const struct stretch_spec *spec);
/* What that is compared with. */
struct time_range stretch_before(const struct stretch_spec *spec);
/* All of those, and so what the raw folder must hold. */
struct time_range stretch_needed(const struct stretch_spec *spec);

/* "02:55:10 UTC", for a sentence. */
struct time_of_day {
    char text[16];
};

struct time_of_day stretch_time_of_day(int64_t wall_ms);

/* Copies what is needed of `input`, which is as for report_convert and may still be growing, to the
 * output's raw folder, and converts that. ERROR_EMPTY if it has nothing of the stretch. */
int report_convert_stretch(const char *input, const struct stretch_spec *spec,
                           const char *output_folder, struct error *err);
