/* A recording as the rules see it: how long each thread spent at each site in each interval, and
 * the kernel's readings. It is fed one segment at a time, and stays bounded by making the intervals
 * longer. */
#pragma once

#include "causes/gaps.h"
#include "causes/sums.h"
#include "causes/trail.h"
#include "profile/segment.h"

#define OBSERVATIONS_MAX_INTERVALS 256

/* One segment, or several that follow each other. */
struct interval {
    int64_t start_ns; /* wall clock */
    int64_t end_ns;
    double seconds; /* less than it spans, if segments are missing */
};

struct cell {
    uint32_t thread;
    uint32_t site;
    uint32_t interval;
    double seconds; /* a running thread's include its wait for a CPU */
};

struct observed_thread {
    uint32_t pid, tid, parent_pid;
    uint32_t name, process_name, rank; /* texts. The name is Python's, if it has one. */
    bool has_runtime_name;
    int64_t last_ns;     /* when it was last seen */
    int64_t last_own_ns; /* and in the user's code, or 0 */
    uint32_t last_own_site;
    /* These are set by observations_finish. */
    double alive_s, running_s, run_queue_s;
    size_t first_cell, cell_count;

    /* What was sampled while the kernel's account was read too: running, and waiting. */
    uint32_t accounted_in; /* the count of segments when that last was */
    uint32_t ran_in;       /* and when it last ran */
    double accounted_s[2];
    double accounted_waits;

    struct trail trail; /* only of threads that may be a rank's loop */
};

struct observations {
    struct places places;
    struct intern sites;
    struct gaps gaps;
    struct intern thread_keys;
    struct observed_thread *threads;
    size_t thread_count, thread_capacity;
    struct interval intervals[OBSERVATIONS_MAX_INTERVALS];
    uint32_t interval_count;
    uint32_t segments_per_interval, segments_in_last, segment_count;
    double seconds;
    bool sees_waits;
    size_t trail_count;

    struct sums times;    /* thread, site, interval */
    struct sums readings; /* thread or WHOLE_CONTAINER, metric, interval */
    /* A thread that waits for a lock or the like, another of its process, and the site at which
     * that one waits meanwhile; ANY_SITE with the first thread twice is all of that time. */
    struct sums overlaps;

    struct cell *cells; /* set by observations_finish: by thread, then by interval */
    size_t cell_count;
};

#define ANY_SITE UINT32_MAX

void observations_init(struct observations *observations);
void observations_free(struct observations *observations);
/* Segments come in order of time. One whose samples do not weigh time adds only its readings. */
void observations_add(struct observations *observations, const struct profile *segment,
                      const struct segment_info *info);
/* Once, after the last segment. It scales the samples to the kernel's account of each thread, which
 * is exact where the samples of waits are few. */
void observations_finish(struct observations *observations);

const struct site *observations_site(const struct observations *observations, uint32_t site);
/* The index of a process's first thread, or -1. */
long observations_main_thread(const struct observations *observations, uint32_t pid);
bool observations_descends(const struct observations *observations, uint32_t pid,
                           uint32_t ancestor);
/* NAN where there is none. Over several segments, a counter is their sum and a gauge their peak. */
double observations_reading(const struct observations *observations, uint32_t thread,
                            enum metric metric, uint32_t interval);
/* The same over the whole window. */
double observations_total(const struct observations *observations, uint32_t thread,
                          enum metric metric);
double observations_overlap(const struct observations *observations, uint32_t waiter,
                            uint32_t other, uint32_t site);
