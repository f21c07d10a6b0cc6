/* The last minutes of one loop, and how fast its latest seconds were against those before.
 *
 * A step does the same work each time, so the CPU time that goes to that work in a second is a
 * measure of the steps in it. Whatever is new takes its time from all of that work alike. */
#pragma once

#include "watch/live_job.h"

#define PACE_MAX_SECONDS 300
#define PACE_MAX_PLACES 16
#define PACE_RHYTHM_SECONDS 12
#define TALLY_SLOTS 256

/* How the time at a place counts. */
enum place_kind {
    PLACE_WORK,
    PLACE_OTHER_CPU, /* loading, saving, spinning for others */
    PLACE_WAIT,
    PLACE_WAIT_FOR_WORK, /* as a server's may be */
};

struct pace_second {
    int64_t start_ns;
    float seconds, running_s, run_queue_s, wakes;
    float steps_per_s; /* 0 if it is not known */
    uint8_t count;
    uint8_t kinds[PACE_MAX_PLACES], samples[PACE_MAX_PLACES];
    uint32_t places[PACE_MAX_PLACES];
};

struct tally_slot {
    uint32_t place; /* 0 in a free one */
    uint8_t kind;
    bool is_new; /* in a baseline: it has grown since, and is left out of the measure */
    float samples;
};

/* The sum of some seconds. */
struct pace_tally {
    double seconds, running_s, run_queue_s, wakes;
    double samples[PLACE_WAIT_FOR_WORK + 1]; /* by kind */
    size_t used;
    struct tally_slot slots[TALLY_SLOTS];
};

enum measure {
    MEASURE_RHYTHM,
    MEASURE_WORK,
    MEASURE_WAKES,     /* of a loop that hardly runs */
    MEASURE_OLD_WAITS, /* likewise: the share of its time that nothing new has taken */
};

/* What a loop was like before, and how to compare it. */
struct baseline {
    struct pace_tally tally;
    enum measure measure;
    double steps_per_s; /* 0 if it is not known */
};

struct slowness {
    double pace; /* 1 is as before */
    int64_t since_ns;
    double seconds;
    double steps_per_s;     /* 0 if it is not known */
    double run_queue_share; /* the growth of each, as a share of its time */
    double place_share;
    uint32_t place; /* that has grown most, or 0 */
};

/* A zeroed one is empty. */
struct pace {
    struct pace_second seconds[PACE_MAX_SECONDS];
    size_t first, count;
    size_t stepless; /* of the last ones */
};

/* `steps_per_s` is over the last PACE_RHYTHM_SECONDS, or more for long steps. */
void pace_add(struct pace *pace, const struct job_thread *loop, double steps_per_s);
/* Whether the loop has been 30% slower than before for the last 20 s or more. */
bool pace_is_slow(const struct pace *pace, struct baseline *baseline, struct slowness *slowness);
/* Sets only what has grown in the last `seconds`. */
void pace_explain(const struct pace *pace, double seconds, struct slowness *slowness);
bool pace_is_place(const struct slowness *slowness, const struct job_thread *loop,
                   const struct sighting *seen);
bool pace_has_recovered(const struct pace *pace, const struct baseline *baseline);
