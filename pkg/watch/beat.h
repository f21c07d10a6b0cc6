/* Counts a thread's steps from the order of its samples, where they are long enough to be seen. */
#pragma once

#include "watch/second.h"

#define BEAT_MAX_MARKS 1024

struct mark {
    uint32_t time_ms; /* it wraps */
    uint8_t levels[SIGHTING_LEVELS];
    uint8_t activity;
    bool is_on_beat;
};

/* A zeroed one is empty. */
struct beat {
    struct mark marks[BEAT_MAX_MARKS];
    size_t count; /* of all time */
};

void beat_add(struct beat *beat, const struct sighting_reader *reader, const struct second *second);

struct step_rate {
    double steps_per_s; /* 0 if the samples do not resolve the steps */
    double seconds;     /* that it was counted over */
};

/* Over the `least_s` up to `now_ns`, or over a few times that if the steps are long. */
struct step_rate beat_latest_rate(const struct beat *beat, int64_t now_ns, double least_s);
