#include "causes/throttling.h"

#include <math.h>

#define LEAST_THROTTLED_PERIODS 0.1

struct throttling throttling_find(const struct observations *of)
{
    double cores = observations_total(of, WHOLE_CONTAINER, METRIC_CPU_LIMIT_MILLICORES) / 1000;
    double share = observations_total(of, WHOLE_CONTAINER, METRIC_THROTTLED_PERIODS) /
                   observations_total(of, WHOLE_CONTAINER, METRIC_QUOTA_PERIODS);
    return cores > 0 && share >= LEAST_THROTTLED_PERIODS
               ? (struct throttling){ cores, fmin(share, 1) }
               : (struct throttling){ 0 };
}
