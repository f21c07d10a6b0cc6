/* The ranks of a job, each reduced to a small record, so that one recording with several ranks and
 * the recordings of thousands of pods are judged alike. */
#pragma once

#include "causes/blame.h"
#include "causes/rank_processes.h"
#include "causes/standstill.h"

#define RANKS_MAX 16384

/* The recording that a rank is in. The texts are borrowed, and NULL in a single report. */
struct rank_source {
    const char *pod, *node;
    int64_t number; /* the pod's own, or NO_RANK */
    size_t index;
};

/* Its sites and functions are those of the job's `all`. */
struct rank {
    size_t id; /* how many were added before it */
    struct rank_source source;
    int64_t number; /* or NO_RANK */
    int64_t gpu;    /* if a GPU trace has several, each counts as a rank; else -1 */
    uint32_t pid, tid;
    uint32_t entry;
    size_t peers; /* the ranks of its recording, itself among them */
    bool has_own_number, takes_part, has_steps;
    bool is_bystander; /* a head or a launcher in a pod of its own */

    /* Shares are of its time after start-up. */
    double share; /* that it waits for other ranks */
    double run_queue_share;
    double throttling_limit; /* in cores, if that is why it waits for a CPU; else 0 */
    double periods;          /* how many samples that rests on; infinite for a GPU */
    double window_s;
    int64_t steady_ns;
    struct selection time; /* shares by site, outside collectives */
    struct trail trail;

    struct standstill standstill;
    bool works_meanwhile;
    bool has_succeeded;
};

struct ranks {
    struct observations all; /* it has only places and sites */
    struct rank *list;
    size_t count, capacity;
    size_t bystanders;   /* after ranks_settle, they follow the `count` ranks */
    bool is_distributed; /* rather than replicas that never wait for each other */
    bool is_cut;
};

/* It must not move afterwards. */
void ranks_init(struct ranks *ranks);
void ranks_free(struct ranks *ranks);
/* Appends those of a finished recording, which is not needed afterwards. `exit` may be NULL. */
void ranks_add(struct ranks *ranks, const struct observations *observations,
               struct rank_source source, const json_t *exit);
/* Appends one that is known only by its share. NULL if there are too many. */
struct rank *ranks_append(struct ranks *ranks, struct rank_source source);
/* The rank that a process is, or works for, among those that its recording added from `first` on.
 * NULL for a launcher and the like. */
const struct rank *ranks_owner(const struct ranks *ranks, size_t first,
                               const struct observations *observations, uint32_t pid);
/* The job's id for a function of one recording. */
uint32_t ranks_adopt_function(struct ranks *ranks, const struct places *from, uint32_t function);
/* Once, after the last addition. It puts the rank that waits least first. */
void ranks_settle(struct ranks *ranks);

const struct site *ranks_site(const struct ranks *ranks, uint32_t site);
/* Whether time there belongs to starting or ending the job, in which ranks always differ. */
bool site_is_setup(const struct observations *observations, const struct site *site);
/* "rank 1 (pod train-1 on node-a)". The caller frees these. */
char *rank_title(const struct rank *rank);
/* "ranks 0, 1 and 3", or "12 ranks". `chosen` goes by place in the list. */
char *ranks_title(const struct ranks *ranks, const bool *chosen);
/* Adds "rank", and "pod" or else "pid" and "tid". */
void rank_describe(const struct rank *rank, json_t *to);
