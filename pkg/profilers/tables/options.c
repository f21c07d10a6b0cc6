#include "api/options.h"
#include "profilers/nsys/options.h"
#include "profilers/torch/options.h"

const struct option_set *const option_sets[PROFILER_COUNT] = {
    [PROFILER_NSYS] = &nsys_option_set,
    [PROFILER_TORCH] = &torch_option_set,
};
