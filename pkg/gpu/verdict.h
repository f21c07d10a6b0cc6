/* The verdict and its evidence, from the figures in a summary. */
#pragma once

#include "base/json.h"

/* Sets "verdict", "bottleneck" and "evidence" from the fields of gpu_summary_describe. They are of
 * the time after start-up. */
void gpu_verdict_judge(json_t *whole);
