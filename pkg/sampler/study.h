/* A sample's callers are mostly known from earlier reads of the thread. A loop comes round again,
 * so after a gap the thread is read many times in a row, which learns even its brief calls. Unlike
 * catching, that does not hold the thread up, and works at any CPU weight. */
#pragma once

#include "sampler/process.h"

struct study {
    pid_t pid, tid;
    int reads_left;  /* 0 if none is under way */
    int still_reads; /* since the thread last moved */
    int quiet;       /* how many more samples without a gap would show that gaps are rare */
    int debt;        /* how many samples would pay for the studies so far */
};

void study_note_sample(struct study *study);
/* `cpu` is where the thread was sampled. */
void study_note_gap(struct study *study, pid_t pid, pid_t tid, int cpu);
/* Goes on with the study, if there is one, at most until the monotonic time. The caller holds the
 * table's lock. */
void study_go_on(struct study *study, struct process_table *table, int64_t until_ns);
