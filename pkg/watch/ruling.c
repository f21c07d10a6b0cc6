#include "watch/ruling.h"

#include "base/clock.h"

#include <ctype.h>
#include <stdio.h>

enum ruling ruling_raise(struct alarm *alarm, int64_t since_ns, const struct job_process *process,
                         const char *format, ...)
{
    *alarm = (struct alarm){ .since_ms = since_ns / MILLISECOND_NS };
    if (process) {
        alarm->pid = process->pid;
        snprintf(alarm->rank, sizeof alarm->rank, "%s", process->rank);
    }
    va_list args;
    va_start(args, format);
    vsnprintf(alarm->message, sizeof alarm->message, format, args);
    va_end(args);
    alarm->message[0] = (char)toupper((unsigned char)alarm->message[0]);
    return RULING_RAISE;
}
