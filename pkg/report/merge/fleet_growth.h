/* Judges one workload against its earlier runs: what grew, and which of that is a regression. */
#pragma once

#include "base/json.h"
#include "profilers/profiler.h"

/* With fewer, a noisy run cannot be told from the usual ones. */
#define FLEET_RUNS_FOR_REGRESSION 3

/* "grown" and "regressions" of summary.json. Each stays in order, and within its limit. */
struct fleet_growth {
    enum weight weight;
    bool of_gpus;
    json_t *grown;
    json_t *regressions;
};

/* `now` is a workload of summary.json, and gets the figures of before. `runs` are its history, with
 * at least one run. */
void fleet_growth_add(struct fleet_growth *growth, json_t *now, const json_t *runs);
