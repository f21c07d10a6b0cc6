/* What the rule for one kind of incident makes of the latest segment. */
#pragma once

#include "api/alarm.h"
#include "watch/live_job.h"

enum ruling {
    RULING_NO_CHANGE,
    RULING_RAISE,   /* it has filled in the alarm, but for its kind and `at_ms` */
    RULING_RECOVER, /* only after it has raised one */
};

/* `process` may be NULL. The message gets a capital letter. */
enum ruling ruling_raise(struct alarm *alarm, int64_t since_ns, const struct job_process *process,
                         const char *format, ...) PRINTF_LIKE(4);
