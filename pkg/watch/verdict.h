/* What the rule for one kind of incident makes of the latest segment. */
#pragma once

#include "api/alarm.h"
#include "watch/job.h"

enum verdict {
    VERDICT_NO_CHANGE,
    VERDICT_RAISE,   /* it has filled in the alarm, but for its kind and `at_ms` */
    VERDICT_RECOVER, /* only after it has raised one */
};

/* `process` may be NULL. The message gets a capital letter. */
enum verdict verdict_raise(struct alarm *alarm, int64_t since_ns, const struct job_process *process,
                           const char *format, ...) PRINTF_LIKE(4);
