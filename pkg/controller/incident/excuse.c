#include "controller/incident/excuse.h"

#include "base/clock.h"

#include <sys/param.h>

/* Trouble that begins this long after a pod has gone may still be due to that. */
#define AFTERMATH_MS MINUTE_MS
/* A hang or a slowdown is dated from the last good step, which may precede its cause. */
#define STEP_MS (10 * SECOND_MS)
/* How long ranks may wait for one that was stopped, before they count as hung all the same. */
#define PATIENCE_MS (2 * MINUTE_MS)

/* An owner deletes the other pods when one has crashed, so the order is all that tells. */
static bool is_stopped_before_crash(const struct watched_run *stopped,
                                    const struct job_alarm *crash)
{
    if (stopped->stopped_ms / SECOND_MS != crash->alarm.at_ms / SECOND_MS)
        return stopped->stopped_ms < crash->alarm.at_ms;
    return stopped->has_exact_end && crash->run->has_exact_end &&
           stopped->ended_ms <= crash->alarm.at_ms;
}

static bool may_cause(const struct watched_run *stopped, const struct job_alarm *alarm)
{
    if (alarm->alarm.since_ms > MAX(stopped->stopped_ms, stopped->ended_ms) + AFTERMATH_MS)
        return false;
    bool are_peers = stopped->is_rank && alarm->run->is_rank;
    switch (alarm->alarm.kind) {
    case ALARM_CRASH:
        return are_peers && is_stopped_before_crash(stopped, alarm);
    case ALARM_HANG:
    case ALARM_SLOWDOWN:
        /* Replicas that remain get the load of one that has gone. */
        return (are_peers || alarm->alarm.kind == ALARM_SLOWDOWN) &&
               stopped->stopped_ms <= MIN(alarm->alarm.since_ms + STEP_MS, alarm->alarm.at_ms);
    default:
        return false;
    }
}

struct excuse alarm_excuse(const struct watched_job *job, const struct job_alarm *alarm,
                           int64_t now_ms)
{
    const struct watched_run *own = alarm->run;
    if (own->stopped_ms && own->stopped_ms <= alarm->alarm.at_ms)
        return (struct excuse){ true };
    int64_t stopped_ms = 0;
    for (const struct watched_run *run = job->runs; run < job->runs + job->run_count; run++)
        if (run != own && run->stopped_ms && may_cause(run, alarm))
            stopped_ms = MAX(stopped_ms, run->stopped_ms);
    if (!stopped_ms)
        return (struct excuse){ false };
    int64_t due_ms = stopped_ms + PATIENCE_MS;
    int64_t over_ms = alarm->alarm.recovered_ms ?: own->stopped_ms ?: own->ended_ms;
    if (alarm->alarm.kind != ALARM_HANG || (over_ms && over_ms < due_ms))
        return (struct excuse){ true };
    return (struct excuse){ false, now_ms < due_ms ? due_ms : 0 };
}
