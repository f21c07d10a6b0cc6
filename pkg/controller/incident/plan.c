#include "controller/incident/plan.h"

#include "api/capture.h"
#include "base/text.h"
#include "controller/incident/excuse.h"
#include "controller/incident/outcome.h"
#include "controller/incident/waiting.h"

#include <inttypes.h>
#include <sys/param.h>

/* Time for word of a deleted pod to arrive, and for the ranks that die next to be in the report. */
#define CRASH_SETTLING_MS (3 * SECOND_MS)
/* Time for the other ranks' alarms to arrive, before a wait that is over counts as none. */
#define STRAGGLING_MS MINUTE_MS
#define LEAD_UP_MS (5 * MINUTE_MS)
#define LONGEST_TROUBLE_MS (30 * MINUTE_MS)
/* An incident that is raised late, as after our own outage, is still about its own time. */
#define SEQUEL_MS (10 * SECOND_MS)
/* How soon after one trouble another must begin to be its effect. Ranks miss a dead one only at
 * their next collective. */
#define EFFECT_MS (10 * SECOND_MS)
#define EFFECT_OF_CRASH_MS (30 * SECOND_MS)
/* Of one kind in one job. Further alarms count as the latest incident again. */
#define MAX_IN_AN_HOUR 3
#define MAX_IN_A_DAY 12
#define MAX_ENTRIES 32

struct planner {
    struct watched_job *job;
    struct incident_outcome *outcomes; /* of each incident */
    int64_t now_ms;
    struct incident_plan plan;
};

static void wake_at(struct planner *planner, int64_t time_ms)
{
    if (time_ms != NEVER && (!planner->plan.wake_ms || time_ms < planner->plan.wake_ms))
        planner->plan.wake_ms = time_ms;
}

static bool is_past(struct planner *planner, int64_t time_ms)
{
    if (planner->now_ms < time_ms)
        wake_at(planner, time_ms);
    return planner->now_ms >= time_ms;
}

static bool is_part_of(const struct job_alarm *alarm, const struct incident *incident,
                       int64_t until_ms)
{
    enum alarm_kind kind = alarm->alarm.kind;
    int64_t since_ms = alarm->alarm.since_ms;
    int64_t over_ms = alarm->alarm.recovered_ms ?: alarm->run->ended_ms ?: NEVER;
    if (over_ms < incident->since_ms - EFFECT_MS)
        return false;
    if (kind == incident->kind)
        return since_ms - (kind == ALARM_CRASH ? RELAPSE_MS : 0) <= until_ms;
    /* What only warns of worse does not hide the worse when it comes, and a leak is no effect. */
    if (incident->kind == ALARM_SLOWDOWN || incident->kind == ALARM_MEMORY || kind == ALARM_MEMORY)
        return false;
    if (!alarm->run->is_rank && !text_equal(alarm->run->pod, incident->pod))
        return false;
    return since_ms - (incident->kind == ALARM_CRASH ? EFFECT_OF_CRASH_MS : EFFECT_MS) <= until_ms;
}

static struct incident *incident_for(const struct planner *planner, const struct job_alarm *alarm)
{
    struct incident *latest = NULL;
    unsigned in_hour = 0, in_day = 0;
    for (size_t i = planner->job->incident_count; i-- > 0;) {
        struct incident *incident = &planner->job->incidents[i];
        if (is_part_of(alarm, incident, planner->outcomes[i].until_ms))
            return incident;
        if (incident->kind != alarm->alarm.kind)
            continue;
        latest = latest ?: incident;
        /* By the distance, as the times are the agents' word. */
        in_hour += llabs(alarm->alarm.at_ms - incident->at_ms) < HOUR_MS;
        in_day += llabs(alarm->alarm.at_ms - incident->at_ms) < DAY_MS;
    }
    return in_hour >= MAX_IN_AN_HOUR || in_day >= MAX_IN_A_DAY ? latest : NULL;
}

static bool needs_set(const struct watched_job *job, const struct job_alarm *first)
{
    for (const struct watched_run *run = job->runs; run < job->runs + job->run_count; run++)
        if (first->run->is_rank && !text_equal(run->pod, first->run->pod) && run->started_ms &&
            run->started_ms <= first->alarm.at_ms &&
            (!run->ended_ms || run->ended_ms >= first->alarm.since_ms - LEAD_UP_MS))
            return true;
    /* Replicas that are well would only dilute the report. */
    for (const struct job_alarm *each = job->alarms; each < job->alarms + job->alarm_count; each++)
        if (!each->is_dealt_with && each->alarm.kind == first->alarm.kind &&
            each->alarm.at_ms <= first->alarm.at_ms + SEQUEL_MS &&
            !text_equal(each->run->pod, first->run->pod))
            return true;
    return false;
}

/* Its name is stored before anything is made, so that a controller that dies makes no second. */
static struct incident *name_incident(struct planner *planner, struct job_alarm *first)
{
    struct watched_job *job = planner->job;
    const struct alarm *alarm = &first->alarm;
    const struct watched_run *run = first->run;
    AUTO_FREE char *stem =
        xasprintf("%.44s-%s", json_text_at(job->workload, "name"), alarm_kind_name(alarm->kind));
    for (char *at = stem; *at; at++)
        if ((*at < 'a' || *at > 'z') && (*at < '0' || *at > '9'))
            *at = at == stem ? 'x' : '-';
    AUTO_FREE char *seed =
        xasprintf("%s/%s", json_text_at(run->watch, "metadata", "uid"), first->id);
    planner->plan.new_name = capture_name_from(stem, seed);
    if (*alarm->rank || run->rank.is_set)
        planner->plan.new_rank =
            *alarm->rank ? xstrdup(alarm->rank) : xasprintf("%" PRId64, run->rank.value);

    int64_t since_ms = MIN(alarm->since_ms, alarm->at_ms);
    struct incident *incident = &job->incidents[job->incident_count];
    *incident = (struct incident){
        .name = planner->plan.new_name,
        .is_set = needs_set(job, first),
        .kind = alarm->kind,
        .from_ms = MAX(since_ms, alarm->at_ms - LONGEST_TROUBLE_MS) - LEAD_UP_MS,
        .to_ms = MIN(planner->now_ms, alarm->at_ms + SEQUEL_MS),
        .since_ms = since_ms,
        .at_ms = alarm->at_ms,
        .pod = run->pod,
        .container = run->container,
        .rank = planner->plan.new_rank,
        .message = *alarm->message ? alarm->message : NULL,
        .pid = alarm->pid,
    };
    incident->to_ms = MAX(incident->to_ms, alarm->at_ms);
    job->incident_count++;
    first->is_dealt_with = true;
    first->incident = incident;
    return incident;
}

/* Returns whether it has changed. */
static bool follow(struct planner *planner, struct incident *incident, bool has_new_alarm)
{
    if (!incident_is_open(incident) && !has_new_alarm)
        return false;
    struct incident_outcome outcome = incident_outcome(planner->job, incident, planner->now_ms);
    bool is_over = outcome.certain_ms <= planner->now_ms;
    if (!is_over)
        wake_at(planner, outcome.certain_ms);
    if (is_over != incident_is_open(incident))
        return false;
    incident->has_relapsed = incident->has_relapsed || !is_over;
    incident->recovered_ms = is_over && outcome.has_recovered ? outcome.until_ms : 0;
    incident->ended_ms = is_over && !outcome.has_recovered ? outcome.until_ms : 0;
    planner->plan.news = !is_over                ? INCIDENT_REPEATED
                         : outcome.has_recovered ? INCIDENT_RECOVERED
                                                 : INCIDENT_ENDED;
    return true;
}

static bool is_settled(struct planner *planner, const struct alarm *alarm)
{
    int64_t due_ms = alarm->at_ms + (alarm->kind == ALARM_CRASH ? CRASH_SETTLING_MS : 0);
    /* The clock of its node may be ahead of ours by any amount. */
    return due_ms - planner->now_ms > SEQUEL_MS || is_past(planner, due_ms);
}

struct sorted_alarms {
    struct incident *joined;    /* the one incident that has gained alarms */
    struct job_alarm *unjoined; /* the first that needs a new one */
};

static struct sorted_alarms sort_new_alarms(struct planner *planner)
{
    struct watched_job *job = planner->job;
    struct sorted_alarms sorted = { 0 };
    for (struct job_alarm *each = job->alarms; each < job->alarms + job->alarm_count; each++) {
        if (each->is_dealt_with)
            continue;
        /* Those behind it may be its effects. */
        if (!is_settled(planner, &each->alarm))
            break;
        struct excuse excuse = alarm_excuse(job, each, planner->now_ms);
        if (excuse.undecided_until_ms) {
            wake_at(planner, excuse.undecided_until_ms);
            continue;
        }
        struct incident *incident = excuse.is_excused ? NULL : incident_for(planner, each);
        if (!excuse.is_excused && !incident) {
            int64_t counts_ms = waiting_counts_from_ms(job, each);
            int64_t over_ms = each->alarm.recovered_ms ?: each->run->ended_ms;
            if (counts_ms <= (over_ms ?: planner->now_ms)) {
                sorted.unjoined = each;
            } else if (!over_ms || !is_past(planner, over_ms + STRAGGLING_MS)) {
                wake_at(planner, over_ms ? NEVER : counts_ms);
                continue;
            }
        }
        if (sorted.unjoined || (incident && sorted.joined && incident != sorted.joined))
            break;
        each->is_dealt_with = true;
        each->incident = incident;
        sorted.joined = sorted.joined ?: incident;
    }
    return sorted;
}

/* Returns the incident that it has changed, if any. */
static struct incident *take_step(struct planner *planner)
{
    struct watched_job *job = planner->job;
    for (size_t i = 0; i < job->incident_count; i++) {
        if (job->incidents[i].is_raised)
            continue;
        job->incidents[i].is_raised = true;
        planner->plan.news = INCIDENT_RAISED;
        return &job->incidents[i];
    }
    struct sorted_alarms sorted = sort_new_alarms(planner);
    if (sorted.joined)
        return follow(planner, sorted.joined, true) ? sorted.joined : NULL;
    if (sorted.unjoined)
        return name_incident(planner, sorted.unjoined);
    for (size_t i = 0; i < job->incident_count; i++)
        if (follow(planner, &job->incidents[i], false))
            return &job->incidents[i];
    return NULL;
}

/* The entries of alarms that the agent has dropped stay for a while, as the limits count them. */
static json_t *entries_of(const struct watched_job *job, const struct watched_run *run,
                          const struct incident *changed)
{
    json_auto_t *present = json_array();
    for (const struct job_alarm *each = job->alarms; each < job->alarms + job->alarm_count; each++)
        if (each->run == run && each->is_dealt_with)
            json_array_append_new(present, incident_to_entry(each->incident, each->id));
    json_t *entries = json_array();
    size_t index;
    json_t *entry;
    json_array_foreach(run->entries, index, entry) {
        const char *id = incident_entry_alarm(entry);
        const char *name = json_text_at(entry, "name");
        if (!id || !name || json_find(present, "alarm", id) || json_find(present, "name", name) ||
            json_find(entries, "name", name))
            continue;
        bool is_changed = changed && text_equal(name, changed->name);
        json_array_append_new(entries,
                              is_changed ? incident_to_entry(changed, id) : json_incref(entry));
    }
    json_array_extend(entries, present);
    while (json_array_size(entries) > MAX_ENTRIES)
        json_array_remove(entries, 0);
    return entries;
}

static bool is_behind(const struct watched_job *job, const struct watched_run *run,
                      const struct incident *changed)
{
    if (changed && json_find(run->entries, "name", changed->name))
        return true;
    for (const struct job_alarm *each = job->alarms; each < job->alarms + job->alarm_count; each++)
        if (each->run == run && each->is_dealt_with && !json_find(run->entries, "alarm", each->id))
            return true;
    return false;
}

struct incident_plan incident_plan(struct watched_job *job, int64_t now_ms)
{
    AUTO_FREE struct incident_outcome *outcomes =
        xcalloc(job->incident_count + 1, sizeof *outcomes);
    for (size_t i = 0; i < job->incident_count; i++)
        outcomes[i] = incident_outcome(job, &job->incidents[i], now_ms);
    struct planner planner = { job, outcomes, now_ms, { .writes = json_array() } };
    struct incident *changed = take_step(&planner);
    if (changed)
        changed->revision++;
    planner.plan.incident = changed;
    for (const struct watched_run *run = job->runs; run < job->runs + job->run_count; run++)
        if (is_behind(job, run, changed))
            json_array_append_new(planner.plan.writes,
                                  json_pack("{sO so}", "watch", run->watch, "incidents",
                                            entries_of(job, run, changed)));
    return planner.plan;
}

void incident_plan_free(struct incident_plan *plan)
{
    json_decref(plan->writes);
    free(plan->new_name);
    free(plan->new_rank);
}
