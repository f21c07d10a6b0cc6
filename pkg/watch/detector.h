/* Tells incidents from the segments of a watch, one at a time. It is a pure function of them: it
 * reads no clock and no file, so a recording that is played again gives the same alarms. Its memory
 * is bounded, however long it runs. */
#pragma once

#include "api/alarm.h"
#include "profile/segment.h"

/* A watch is a recording of the default profiler at this many samples a second. */
#define WATCH_FREQUENCY 11

struct detector_config {
    unsigned kinds; /* a set of ALARM_BIT */
    /* The machine's memory, which stands in where the segments give no limit. 0 is unknown. */
    uint64_t machine_memory_bytes;
};

struct detector;

struct detector *detector_new(const struct detector_config *config);
void detector_free(struct detector *detector);

/* Segments come in order of time, and some may be missing. These return whether the alarms have
 * changed: one was raised, or has recovered. */
bool detector_add(struct detector *detector, const struct profile *segment,
                  const struct segment_info *info);
/* The target has ended badly, and nobody had asked it to. Segments do not say so, so this is the
 * only source of a crash. `exit_code` is as a shell gives it. */
bool detector_add_crash(struct detector *detector, int exit_code);

/* At most MAX_ALARMS, oldest first. They are valid until the next addition. */
const struct alarm *detector_alarms(const struct detector *detector, size_t *count);
