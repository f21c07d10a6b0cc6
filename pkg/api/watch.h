/* A watch: what it is asked for, and the long-lived Capture that serves it. */
#pragma once

#include "api/alarm.h"
#include "api/annotation_keys.h"

/* On a watch's Capture: the UID of its pod. */
#define LABEL_WATCH ANNOTATION_PREFIX "watch"
/* On the same: how often the container had been restarted before the run that it is for. */
#define ANNOTATION_RESTARTS ANNOTATION_PREFIX "restarts"
/* On the Capture or set that an incident made: its kind. */
#define LABEL_INCIDENT ANNOTATION_PREFIX "incident"
/* On the profile of memory that an incident takes: the incident's name. */
#define LABEL_FOR_INCIDENT ANNOTATION_PREFIX "for-incident"
/* On the same: its first alarm, as JSON, with the "pod". */
#define ANNOTATION_ALARM ANNOTATION_PREFIX "alarm"

struct watch_options {
    bool is_on;
    unsigned kinds; /* the ALARM_BIT of each incident to raise; none if it only records */
    int64_t keep_ms;
};

/* Off, with the default `keep`. */
struct watch_options watch_default(void);
/* These two take a value as it was typed. On failure the message says what is wrong and gives a
 * right value, and nothing is changed. The caller adds the name. */
int watch_parse(struct watch_options *watch, const char *value, struct error *err);
int watch_parse_keep(struct watch_options *watch, const char *value, struct error *err);

/* From a Capture's spec, or an order's options. It is off if they have no `watch`. */
int watch_from_spec(const json_t *spec, struct watch_options *watch, struct error *err);
/* Sets `watch` and `keep` in `spec`. */
void watch_to_spec(const struct watch_options *watch, json_t *spec);

bool capture_is_watch(const json_t *capture);
