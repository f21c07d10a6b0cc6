#include "controller/incident/outcome.h"

#include <sys/param.h>

/* A container that was started again has recovered once it has run this long. */
#define STEADY_MS (30 * SECOND_MS)
/* How long a pod that was deleted may take to be replaced. One that crashed waits out a back-off.
 */
#define REPLACEMENT_MS MINUTE_MS

static bool follows(const struct watched_run *later, const struct watched_run *run)
{
    /* A start is known only to the second. */
    return later != run && later->started_ms + SECOND_MS > (run->stopped_ms ?: run->ended_ms) &&
           later->started_ms >= run->started_ms &&
           (!run->rank.is_set || (later->rank.is_set && later->rank.value == run->rank.value));
}

static bool has_held_up(const struct watched_run *run)
{
    return run->has_completed || (!run->ended_ms && !run->stopped_ms) ||
           run->ended_ms - run->started_ms >= RELAPSE_MS;
}

static const struct watched_run *successor_of(const struct watched_job *job,
                                              const struct watched_run *run)
{
    const struct watched_run *first = NULL;
    for (const struct watched_run *each = job->runs; each < job->runs + job->run_count; each++)
        if (follows(each, run) && has_held_up(each) &&
            (!first || each->started_ms < first->started_ms))
            first = each;
    return first;
}

static struct incident_outcome outcome_of_alarm(const struct watched_job *job,
                                                const struct job_alarm *alarm, int64_t now_ms)
{
    const struct watched_run *run = alarm->run;
    int64_t recovered_ms = alarm->alarm.recovered_ms;
    if (recovered_ms)
        return (struct incident_outcome){ recovered_ms, true, recovered_ms };
    if (!run->ended_ms)
        return (struct incident_outcome){ NEVER, false, NEVER };
    if (run->has_completed)
        return (struct incident_outcome){ run->ended_ms, true, run->ended_ms };
    const struct watched_run *successor = successor_of(job, run);
    if (successor) {
        int64_t started_ms = MAX(successor->started_ms, run->ended_ms);
        return (struct incident_outcome){ started_ms, true,
                                          successor->ended_ms ?: started_ms + STEADY_MS };
    }
    int64_t given_up_ms = run->ended_ms + (run->has_crashed ? RELAPSE_MS : REPLACEMENT_MS);
    return (struct incident_outcome){ now_ms < given_up_ms ? NEVER : run->ended_ms, false,
                                      given_up_ms };
}

struct incident_outcome incident_outcome(const struct watched_job *job,
                                         const struct incident *incident, int64_t now_ms)
{
    struct incident_outcome whole = { 0, true, 0 };
    for (const struct job_alarm *each = job->alarms; each < job->alarms + job->alarm_count;
         each++) {
        /* A job that stays slow after a hang has still got over the hang. */
        bool is_lesser = each->alarm.kind == ALARM_SLOWDOWN && incident->kind != ALARM_SLOWDOWN;
        if (each->incident != incident || is_lesser)
            continue;
        struct incident_outcome own = outcome_of_alarm(job, each, now_ms);
        whole.until_ms = MAX(whole.until_ms, own.until_ms);
        whole.certain_ms = MAX(whole.certain_ms, own.certain_ms);
        whole.has_recovered = whole.has_recovered && own.has_recovered;
    }
    /* Its alarms have gone, and nothing is known. */
    if (!whole.until_ms)
        return (struct incident_outcome){ incident->recovered_ms ?: incident->ended_ms ?: now_ms };
    if (whole.has_recovered && incident->has_relapsed)
        whole.certain_ms = MAX(whole.certain_ms, whole.until_ms + RELAPSE_MS);
    return whole;
}
