/* Follows the target's processes and turns what they do into samples in a batch. */
#pragma once

#include "sampler/catchers.h"
#include "sampler/cpu_account.h"
#include "sampler/resident/fault_pace.h"
#include "sampler/resident/resident.h"
#include "sampler/scope.h"
#include "sampler/spawning.h"
#include "sampler/study.h"
#include "sampler/wall.h"

struct tracker {
    struct process_table table;
    struct scope *scope;
    struct stack_builder *builder;
    struct batch *batch;
    struct perf *perf;           /* NULL if it was refused */
    struct perf_failure refusal; /* why */
    struct pace pace;
    struct catchers *catchers; /* as long as there is perf */
    struct study study;
    struct wall wall;
    struct spawning spawning;
    struct cpu_account account; /* only for a profile of CPU time */
    struct resident *resident;  /* only for one of memory, like the next */
    struct fault_pace fault_pace;
    bool wants_wall;
    bool is_wall;
    bool in_pod;
    bool has_attached;
    bool has_told_guess;
    bool has_lost_records; /* since the last scan */
    uint64_t lost_records;
    uint64_t drains;
    int64_t eager_until_ns;  /* till then each sample is taken up at once */
    int64_t clock_offset_ns; /* from monotonic to wall */
};

struct census {
    size_t living;
    size_t selected;
    int64_t first_start_ms; /* of the selected */
};

/* The batch, the budget and the pattern are borrowed. */
void tracker_init(struct tracker *tracker, const struct sampler_config *config, struct batch *batch,
                  struct budget *budget, const regex_t *pattern);
void tracker_free(struct tracker *tracker);

/* Looks for the target's processes without touching them. */
void tracker_scan(struct tracker *tracker);
/* Starts to sample those that were found. If perf refuses them all, it is given up. */
void tracker_follow(struct tracker *tracker);
struct census tracker_census(const struct tracker *tracker);
bool tracker_reads_interpreter(struct tracker *tracker);

/* With perf and without `wants_wall`, that adds only the waits. */
void tracker_start_looks(struct tracker *tracker);
/* Takes in the samples so far. */
void tracker_collect(struct tracker *tracker);
/* Before a segment closes: adds the kernel's accounts, and lets go of what has ended. */
void tracker_settle(struct tracker *tracker);
/* Settles what is left open at the end of the window, and stops perf. */
void tracker_finish(struct tracker *tracker);
/* Waits for more, at most until the monotonic time. */
void tracker_wait(struct tracker *tracker, const struct cancel *stop, int64_t until_ns);
