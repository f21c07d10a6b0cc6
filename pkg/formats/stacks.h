/* The stacks of another tool's profile, on their way into a raw folder of our own. */
#pragma once

#include "profile/profile.h"
#include "profilers/profiler.h"

/* What one sample is taken to be where a file only counts them. It is py-spy's default. */
#define STACKS_ASSUMED_PERIOD_NS 10000000

struct weighed_stack {
    uint32_t stack, thread, flags; /* as in a sample */
    int64_t amount;                /* nanoseconds or bytes */
};

struct stacks {
    struct profile *names; /* the reader adds frames, stacks and threads */
    enum weight weight;
    bool assumes_period;
    int64_t start_ns, duration_ns; /* 0 if unknown */
    int64_t divisor;               /* of all amounts */
    double total;
    struct weighed_stack *all;
    size_t count, capacity;
};

void stacks_init(struct stacks *stacks);
void stacks_free(struct stacks *stacks);
/* A Python frame if its file says so. */
uint32_t stacks_add_frame(struct stacks *stacks, const char *name, const char *file, int64_t line);
/* An amount that the period has to divide, if it can. */
void stacks_note_amount(struct stacks *stacks, int64_t amount);
/* Fails once they take too much memory. */
int stacks_add(struct stacks *stacks, struct weighed_stack stack, struct error *err);
/* Writes segments and a context. `file` is the name of the source. */
int stacks_write(const struct stacks *stacks, const char *file, const char *raw_folder,
                 struct error *err);
