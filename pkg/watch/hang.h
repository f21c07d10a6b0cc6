/* hang: a loop has stayed in one place for far longer than it ever did, and nothing works for it.
 */
#pragma once

#include "watch/ruling.h"

/* The CPU that the rest of a loop's processes use, in cores. */
struct help {
    uint32_t tid;
    double usual, lately;
};

/* A zeroed one knows nothing. */
struct hang_rule {
    struct help helps[JOB_MAX_LOOPS];
    uint32_t hung_tid; /* 0 while there is no alarm */
    bool was_quiet;
    double recovering_s;
};

enum ruling hang_judge(struct hang_rule *rule, struct live_job *job, struct alarm *alarm);
