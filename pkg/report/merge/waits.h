/* How long each rank of a job waits for the others, and what it does otherwise. */
#pragma once

#include "causes/ranks.h"
#include "report/merge/costs.h"
#include "report/merge/pool.h"
#include "report/stretch/suspects.h"

struct function_share {
    uint32_t function; /* in the places of the ranks */
    float share;       /* of the window */
};

struct function_shares {
    struct function_share *list;
    size_t count, capacity;
};

struct waits {
    struct ranks ranks;
    struct function_shares *functions; /* by a rank's id */
    size_t function_count, function_capacity;
    struct costs kernels; /* on the BASELINE side: the shares of all GPUs, added up */
    json_t *own_causes;   /* by member: the fields that its own report has for causes, or null */
    bool sees_waits;

    /* Of a stretch. All above is of its judged part then. */
    struct suspects suspects;
    struct waits *before;
};

/* Adds every member to the pool, reading each once. */
void waits_measure(struct pool *pool, struct waits *waits);
/* Puts one rank's shares on the SUBJECT side, and the mean of the others' on the other. */
void waits_compare(const struct pool *pool, const struct waits *waits, const struct rank *rank,
                   struct costs *costs);
void waits_free(struct waits *waits);
