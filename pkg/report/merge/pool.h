/* The samples of all members as one recording, read one segment at a time. */
#pragma once

#include "report/merge/job.h"
#include "report/recording.h"
#include "report/thread_lanes.h"

/* Pods share process ids, so a pool numbers its own, from above the highest that Linux gives out.
 * report.html does not show such ids. */
#define POOL_FIRST_ID (1U << 22)

struct pool {
    struct job *job;
    struct recording recording;
    struct intern processes;
    struct intern thread_names;
    struct thread_lanes lanes; /* its origin is that of the samples too */
    /* Each workload is one process and one frame at the root. Otherwise each rank is a process. */
    bool by_workload;
    bool of_gpus;    /* the members are GPU traces, whose kernels count in place of samples */
    json_t *history; /* what a fleet hands on to its next run */
};

struct segment_reader {
    /* `amount` is the seconds or bytes that a weight of 1 stands for. May be NULL. */
    void (*read)(void *context, const struct profile *segment, double amount);
    void *context;
    struct observations *observations; /* if set, it gets each segment, and is finished */
    /* If set, and the member is a stretch, this gets that, and `read` only its judged part. */
    void (*read_stretch)(void *context, const struct recording *own);
};

/* Adds the member's samples and shows each segment to the reader. Sets the length of its window.
 * Returns false, and leaves the member out, if nothing of it can be read. */
bool pool_add(struct pool *pool, struct member *member, struct segment_reader reader,
              double *window_s);
/* Gives the page a lane for the thread that is a rank's loop. */
void pool_add_lane(struct pool *pool, const struct member *member,
                   const struct observations *observations, uint32_t pid, uint32_t tid);
void pool_free(struct pool *pool);
