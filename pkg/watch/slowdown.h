/* slowdown: a loop goes on, but at least 30% slower than in its own last minutes. */
#pragma once

#include "watch/pace.h"
#include "watch/ruling.h"

struct paced_loop {
    uint32_t tid;
    enum grade grade;
    double steps_per_s;
    struct pace *pace;
};

/* A zeroed one knows nothing. */
struct slowdown_rule {
    struct paced_loop loops[JOB_MAX_LOOPS];
    uint32_t slow_tid; /* 0 while there is no alarm */
    struct baseline baseline;
    int naming_tries;
};

void slowdown_rule_free(struct slowdown_rule *rule);
enum ruling slowdown_judge(struct slowdown_rule *rule, const struct live_job *job,
                           struct alarm *alarm);
