#include "causes/throttling.h"

#include <math.h>

#define LEAST_THROTTLED_PERIODS 0.1
#define FULL_LIMIT 0.9
/* What an ephemeral agent may take of the pod's limit. */
#define AGENT_CORES 0.02

/* The pod has a limit too, the sum of its containers'. If that runs out first, the container counts
 * no throttled period, and it cannot see the pod's count. */
static bool uses_up(const struct observations *of, double cores)
{
    double running_s = 0;
    for (uint32_t id = 0; id < of->thread_count; id++)
        running_s += of->threads[id].running_s;
    return cores < observations_total(of, WHOLE_CONTAINER, METRIC_ALLOWED_CPUS) &&
           running_s / of->seconds >= FULL_LIMIT * cores - fmin(AGENT_CORES, cores / 3);
}

/* A pod can be resized as it runs, so it is the limit of the time in which it was throttled most.
 */
double throttling_limit(const struct observations *of)
{
    double cores = NAN, most = 0;
    for (uint32_t at = 0; at < of->interval_count; at++) {
        double limit = observations_reading(of, WHOLE_CONTAINER, METRIC_CPU_LIMIT_MILLICORES, at);
        double periods =
            fmax(observations_reading(of, WHOLE_CONTAINER, METRIC_THROTTLED_PERIODS, at), 0);
        if (limit > 0 && periods >= most) {
            cores = limit / 1000;
            most = periods;
        }
    }
    return cores;
}

struct throttling throttling_find(const struct observations *of)
{
    double cores = throttling_limit(of);
    double share = observations_total(of, WHOLE_CONTAINER, METRIC_THROTTLED_PERIODS) /
                   observations_total(of, WHOLE_CONTAINER, METRIC_QUOTA_PERIODS);
    if (cores > 0 && share >= LEAST_THROTTLED_PERIODS)
        return (struct throttling){ cores, fmin(share, 1) };
    return (struct throttling){ cores > 0 && uses_up(of, cores) ? cores : 0 };
}
