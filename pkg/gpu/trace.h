/* One slice's events in memory, sorted and linked to each other. A profiler's reader adds the
 * events, sets the window, and calls trace_finish. */
#pragma once

#include "gpu/catalog.h"
#include "profile/profile.h"

#define TRACE_NONE UINT32_MAX
#define TRACE_LONGEST_NS (INT64_C(365) * 24 * 3600 * 1000000000)

enum cpu_kind {
    CPU_RANGE,       /* NVTX push and pop */
    CPU_LOOSE_RANGE, /* NVTX start and end, which need not nest */
    CPU_CUDA_CALL,
    CPU_OS_CALL,
};

struct cpu_event {
    int64_t start_ns, end_ns;
    uint32_t name;
    /* A CUDA call's correlation id, an OS call's stack, or the name that is an operator's shapes,
     * plus one. */
    uint32_t link;
    uint32_t parent; /* the innermost CPU_RANGE around it */
    uint32_t thread : 28;
    uint32_t kind : 2;
    uint32_t is_operator : 1; /* PyTorch's */
    uint32_t is_cut : 1;      /* by an end of the window */
};

enum gpu_kind {
    GPU_KERNEL,
    GPU_GRAPH,
    GPU_COPY,
    GPU_MEMSET
};

struct gpu_event {
    int64_t start_ns, end_ns;
    union {
        int64_t bytes;      /* of a copy or a memset */
        uint32_t full_name; /* of a kernel or a graph */
    };
    uint32_t name;
    uint32_t launch; /* the CUDA call that queued it */
    uint32_t stream;
    uint32_t device : 28;
    uint32_t kind : 2;
    uint32_t is_pageable : 1;
};

struct trace {
    struct catalog *catalog;
    /* Adds the stack of an OS call to the profile, or returns TRACE_NONE. It may be NULL. */
    uint32_t (*read_call_stack)(const struct trace *trace, const struct cpu_event *call,
                                struct profile *profile);
    /* The same for what a thread is in for over half of that time. */
    uint32_t (*read_stack_during)(const struct trace *trace, uint32_t tid, int64_t start_ns,
                                  int64_t end_ns, struct profile *profile);
    void *source;          /* the reader's own */
    struct cpu_event *cpu; /* by thread, then by start, an enclosing event first */
    struct gpu_event *gpu; /* by device, then by start */
    size_t cpu_count, gpu_count, cpu_capacity, gpu_capacity;
    bool overflowed; /* it was given more GPUs, streams, threads or events than any capture has */
    /* Every event lies within the window. */
    int64_t start_ns, end_ns;
    int64_t wall_ns;     /* of the window's start; 0 if unknown */
    int64_t offset_ns;   /* for the caller: what turns a time into one since the capture's start */
    bool starts_at_step; /* just as an optimizer has stepped */
    bool is_narrowed;    /* the window is that of the events, not the session's */
};

/* These return false if they leave the event out: it ends before it starts, or there is no room.
 * Until trace_finish, a GPU event's `launch` is a correlation id. */
bool trace_add_cpu(struct trace *trace, struct trace_thread thread, struct cpu_event event);
bool trace_add_gpu(struct trace *trace, int64_t device, uint32_t pid, uint32_t stream,
                   struct gpu_event event);
/* Cuts the events to the window, sorts them, and sets `parent` and `launch`. No GPU event may end
 * after the window. */
void trace_finish(struct trace *trace);
void trace_free(struct trace *trace);
