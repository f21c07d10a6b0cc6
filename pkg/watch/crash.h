/* crash: the target has ended badly, or one of its processes was killed for memory. */
#pragma once

#include "watch/ruling.h"

/* A zeroed one knows nothing. */
struct crash_rule {
    int64_t killed_ns; /* the last kill for memory, or 0 */
    bool has_raised;   /* for that one */
};

/* A job that lives on after a kill gets its alarm from here. */
enum ruling crash_judge(struct crash_rule *rule, const struct live_job *job, struct alarm *alarm);
enum ruling crash_judge_exit(const struct crash_rule *rule, const struct live_job *job,
                             int exit_code, struct alarm *alarm);
