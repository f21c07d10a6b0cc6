/* An alarm: what the watch of one container, or of one local command, has found to be wrong. */
#pragma once

#include "base/json.h"

#include <stdbool.h>

enum alarm_kind {
    ALARM_HANG,
    ALARM_SLOWDOWN,
    ALARM_CRASH,
    ALARM_MEMORY,
    ALARM_KIND_COUNT,
};

#define ALARM_BIT(kind) (1U << (kind))
#define ALARM_ALL_KINDS (ALARM_BIT(ALARM_KIND_COUNT) - 1)
/* A watch keeps its latest, and drops the oldest that has recovered. */
#define MAX_ALARMS 8

/* Times are on the wall clock. The kind and `at_ms` tell one alarm of a watch from another. */
struct alarm {
    enum alarm_kind kind;
    int64_t since_ms;     /* when the trouble began */
    int64_t at_ms;        /* when the alarm was raised */
    int64_t recovered_ms; /* 0 while the trouble lasts */
    int64_t pid;          /* 0 if it is about no one process */
    char rank[32];        /* that process's, or "" */
    char message[512];    /* for people */
    /* All that this watch sees is a wait for other ranks, which may be at work elsewhere. */
    bool waits_for_ranks;
};

const char *alarm_kind_name(enum alarm_kind kind);
bool alarm_kind_find(const char *name, enum alarm_kind *kind);
/* Reads what a watch is asked for, as people type it: "true", "record", or a list of kinds.
 * `*kinds` is a set of ALARM_BIT, and 0 for "record". */
int alarm_kinds_parse(const char *text, unsigned *kinds, struct error *err);
/* The shortest text that parses to them. The caller frees it. */
char *alarm_kinds_format(unsigned kinds);

/* {kind, since, at, recoveredAt, pid, rank, message, waitsForRanks}, without what is empty. */
json_t *alarm_to_json(const struct alarm *alarm);
/* False for an unknown kind, or a missing `at`. Long texts are cut. */
bool alarm_from_json(const json_t *object, struct alarm *alarm);
json_t *alarms_to_json(const struct alarm *alarms, size_t count);
