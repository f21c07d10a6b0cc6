#include "profilers/sampled/convert.h"
#include "profilers/torch/convert.h"

const struct converter *const converters[PROFILER_COUNT] = {
    [PROFILER_CPU] = &sampled_converter,
    [PROFILER_WALL] = &sampled_converter,
    [PROFILER_TORCH] = &torch_converter,
    [PROFILER_MEMORY] = &sampled_converter,
};
