/* A trace of torch.profiler as the GPU analysis takes it. */
#pragma once

#include "formats/kineto_events.h"
#include "formats/python_calls.h"
#include "gpu/collectives.h"
#include "gpu/trace.h"

/* It must not move once it has been read. */
struct kineto_trace {
    struct trace trace;
    struct kineto_header header;
    struct python_calls python;
};

/* Adds to `collectives`, which may be NULL. The caller frees the trace even if this fails. */
int kineto_trace_read(const char *path, struct catalog *catalog, struct collectives *collectives,
                      struct kineto_trace *out, struct error *err);
/* The same in parts, for the files of several processes over one window. The header is the last
 * one's. `devices` may be NULL, or lists the machine's number for each of the process's GPUs. */
void kineto_trace_init(struct kineto_trace *out, struct catalog *catalog);
int kineto_trace_add(struct kineto_trace *out, const char *path, const json_t *devices,
                     struct collectives *collectives, struct error *err);
int kineto_trace_finish(struct kineto_trace *out, struct error *err);
void kineto_trace_free(struct kineto_trace *trace);
