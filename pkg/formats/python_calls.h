/* The Python calls of a trace made with_stack=True. They say where a thread was at some time. */
#pragma once

#include "gpu/trace.h"

struct python_call {
    int64_t start_ns, end_ns;
    uint32_t name; /* in the catalog, as "train.py(12): step" */
    uint32_t tid;
};

struct python_calls {
    struct python_call *all;
    size_t count, capacity;
};

void python_calls_add(struct python_calls *calls, struct python_call call);
/* As a trace's `read_stack_during`. A frame's line is where its function begins. */
uint32_t python_calls_stack(const struct python_calls *calls, const struct catalog *catalog,
                            uint32_t tid, int64_t start_ns, int64_t end_ns,
                            struct profile *profile);
