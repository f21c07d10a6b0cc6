#include "admission/injector.h"
#include "profilers/nsys/inject.h"
#include "profilers/torch/inject.h"

const struct injector *const injectors[PROFILER_COUNT] = {
    [PROFILER_NSYS] = &nsys_injector,
    [PROFILER_TORCH] = &torch_injector,
};
