/* The collectives that ran on the GPUs, where a trace says which they were. */
#pragma once

#include "gpu/totals.h"

struct collective {
    uint32_t name; /* in the catalog */
    int64_t group_size;
    int64_t elements;
    const char *element_type; /* PyTorch's name, such as "BFloat16" */
    int64_t duration_ns;
};

struct collectives {
    struct totals totals; /* by name and group size */
};

void collectives_add(struct collectives *collectives, struct collective collective);
