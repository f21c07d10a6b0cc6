#include "profilers/nsys/slices_rules.h"
#include "profilers/torch/slices_rules.h"

const struct slices_rules *const slices_table[PROFILER_COUNT] = {
    [PROFILER_NSYS] = &nsys_slices_rules,
    [PROFILER_TORCH] = &torch_slices_rules,
};
