/* Stacks that were read while their thread still stood at a sample. They need no reconstruction,
 * and are kept until that sample's turn comes. */
#pragma once

#include "sampler/runtimes/python/bytecode_pointer.h"

#define MAX_CAUGHT_STACKS 256

struct caught_stacks {
    struct caught_stack {
        pid_t tid;
        int64_t taken_ns;
        size_t count;
        struct caught_frame *frames; /* root first; NULL in a free slot */
    } items[MAX_CAUGHT_STACKS];
    size_t next;
    int64_t latest_ns;
};

void caught_stacks_clear(struct caught_stacks *stacks);
/* Keeps the reader's live stack, in place of the oldest. */
void caught_stacks_add(struct caught_stacks *stacks, struct python_process *process, pid_t tid,
                       int64_t taken_ns);
/* Writes the sample's frames, root first, if its stack was caught and fits its native calls. What
 * the stack shows of the calls' bytecode pointers goes to `sites`. */
bool caught_stacks_take(struct caught_stacks *stacks, pid_t tid,
                        const struct runtime_sample *sample, struct pointer_sites *sites,
                        struct runtime_frame *frames, size_t *count);
