/* A fleet's summary in the terminal. */
#pragma once

#include "base/json.h"

#include <stdio.h>

void fleet_print_regressions(const json_t *summary, FILE *to);
/* A shallow copy with the lists that the tables need: "cpuUse", "memoryUse", "workloadCauses", and
 * "grown" without the regressions. The caller owns it. */
json_t *fleet_tables(const json_t *summary);
