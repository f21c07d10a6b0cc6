/* What one segment says of one thread. */
#pragma once

#include "watch/sighting.h"

struct second {
    int64_t start_ns;
    double seconds; /* a segment's are about 1 */
    bool is_accounted;
    double alive_s, running_s, run_queue_s, wakes;
    const struct sighting *sightings; /* in order of time */
    size_t count;
};
