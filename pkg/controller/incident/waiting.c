#include "controller/incident/waiting.h"

#include "base/clock.h"
#include "base/memory.h"

#include <sys/param.h>

/* For a rank that is stuck in a way that its own watch does not see. */
#define LONGEST_WAIT_MS HOUR_MS
/* An end or a silence this close to the start of a wait is taken for its cause. */
#define COINCIDENCE_MS (10 * SECOND_MS)
/* Any other silence may be our own trouble for this long. */
#define LONG_SILENCE_MS (2 * MINUTE_MS)

static bool is_hang_beside(const struct job_alarm *other, const struct job_alarm *alarm)
{
    return other->alarm.kind == ALARM_HANG &&
           other->alarm.since_ms <= (alarm->alarm.recovered_ms ?: INT64_MAX) &&
           alarm->alarm.since_ms <= (other->alarm.recovered_ms ?: other->run->ended_ms ?: INT64_MAX);
}

int64_t waiting_counts_from_ms(const struct watched_job *job, const struct job_alarm *alarm)
{
    if (alarm->alarm.kind != ALARM_HANG || !alarm->alarm.waits_for_ranks || !alarm->run->is_rank)
        return 0;
    int64_t since_ms = alarm->alarm.since_ms;
    int64_t latest_ms = since_ms + LONGEST_WAIT_MS;
    AUTO_FREE bool *is_hung = xcalloc(job->run_count, sizeof *is_hung);
    for (const struct job_alarm *each = job->alarms; each < job->alarms + job->alarm_count;
         each++) {
        if (!is_hang_beside(each, alarm))
            continue;
        /* That one is at fault, so it begins the incident. */
        if (!each->alarm.waits_for_ranks && !each->is_dealt_with)
            return latest_ms;
        is_hung[each->run - job->runs] = true;
    }
    int64_t due_ms = 0;
    for (const struct watched_run *run = job->runs; run < job->runs + job->run_count; run++) {
        bool has_died = run->ended_ms >= since_ms - COINCIDENCE_MS && !run->has_completed &&
                        run->ended_ms <= (alarm->alarm.recovered_ms ?: INT64_MAX);
        if (run != alarm->run && has_died)
            return 0;
        /* A launcher has no rank, and never hangs. */
        if (is_hung[run - job->runs] || !run->is_recording ||
            !(run->kinds & ALARM_BIT(ALARM_HANG)) || run->rank.is_set != alarm->run->rank.is_set)
            continue;
        if (!run->silent_since_ms)
            due_ms = latest_ms;
        else if (run->silent_since_ms > since_ms + COINCIDENCE_MS)
            due_ms = MAX(due_ms, run->silent_since_ms + LONG_SILENCE_MS);
    }
    return MIN(due_ms, latest_ms);
}
