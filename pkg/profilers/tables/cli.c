#include "cli/profiler_table.h"
#include "profilers/nsys/doctor.h"
#include "profilers/nsys/run.h"
#include "profilers/sampled/doctor.h"
#include "profilers/sampled/doctor_node.h"
#include "profilers/torch/run.h"

const struct cli_profiler cli_profilers[PROFILER_COUNT] = {
    /* Its checks hold for every sampled profiler. */
    [PROFILER_CPU] = { .check_machine = sampled_check_machine, .check_node = sampled_check_node },
    [PROFILER_NSYS] = { .prepare = nsys_run_prepare,
                        .release = nsys_run_release,
                        .check_machine = nsys_check_machine,
                        .check_node = nsys_check_node },
    [PROFILER_TORCH] = { .prepare = torch_run_prepare, .release = torch_run_release },
};
