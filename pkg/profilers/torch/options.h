/* The options that only torch has. */
#pragma once

#include "api/options.h"

struct __attribute__((may_alias)) torch_options {
    unsigned details;    /* what `trace` adds, a bit for each */
    uint32_t first_step; /* from 1; 0 if `steps` is not set */
    uint32_t last_step;
};

extern const struct option_set torch_option_set;

static inline const struct torch_options *torch_options(const struct options *options)
{
    return (const struct torch_options *)options->own[PROFILER_TORCH].bytes;
}

/* A new array. */
json_t *torch_detail_names(unsigned details);
