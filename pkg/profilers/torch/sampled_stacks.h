/* Says from our sampler's segments where a thread was during some part of a trace. */
#pragma once

#include "formats/kineto_trace.h"

struct sampled_stacks {
    struct profile *profile; /* all segments */
    int64_t base_ns;         /* what the trace's times count from, on the wall clock */
    struct trace own;        /* the trace as it came, whose Python calls are asked next */
};

/* From now on the trace asks `stacks`, which must not move. Segments that cannot be read are
 * passed over. */
void sampled_stacks_serve(struct sampled_stacks *stacks, const char *folder, uint32_t segments,
                          struct kineto_trace *read);
void sampled_stacks_free(struct sampled_stacks *stacks);
