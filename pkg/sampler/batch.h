/* What has been gathered for the segment being recorded. */
#pragma once

#include "profile/profile.h"
#include "sampler/process.h"

struct batch {
    struct profile *profile;
    struct profile *previous; /* that of the generation before, or NULL */
    uint32_t generation;      /* changes with the profile, and so tells when a cached id is stale */
    uint32_t *carried;        /* by a frame of `previous`: its id in `profile` plus 1, or 0 */
    uint64_t lost_samples;
    uint64_t torn_reads;
    json_t *findings;
};

void batch_start(struct batch *batch);
/* Keeps the generation for the next start. */
void batch_free(struct batch *batch);
/* The id in the profile of a stack of the previous one. */
uint32_t batch_carry_stack(struct batch *batch, uint32_t stack);
/* The thread's id in the profile. */
uint32_t batch_thread(struct batch *batch, const struct process *process, const struct task *task);
/* The same for one that is `previous` in the previous profile, without asking its runtime for its
 * name. */
uint32_t batch_carry_thread(struct batch *batch, const struct process *process,
                            const struct task *task, uint32_t previous);
/* `sample.thread` is filled in. */
void batch_add_sample(struct batch *batch, const struct process *process, const struct task *task,
                      struct sample sample);
