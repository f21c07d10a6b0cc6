#include "watch/detector.h"

#include "base/clock.h"
#include "watch/crash.h"
#include "watch/hang.h"
#include "watch/leak.h"
#include "watch/slowdown.h"

#include <string.h>

struct detector {
    unsigned kinds;
    struct live_job *job;
    struct hang_rule hang;
    struct slowdown_rule slowdown;
    struct leak_rule leak;
    struct crash_rule crash;
    struct alarm alarms[MAX_ALARMS];
    size_t alarm_count;
};

struct detector *detector_new(const struct detector_config *config)
{
    struct detector *detector = xcalloc(1, sizeof *detector);
    detector->kinds = config->kinds;
    detector->job = live_job_new();
    detector->leak.machine_bytes = (double)config->machine_memory_bytes;
    return detector;
}

void detector_free(struct detector *detector)
{
    if (!detector)
        return;
    live_job_free(detector->job);
    slowdown_rule_free(&detector->slowdown);
    leak_rule_free(&detector->leak);
    free(detector);
}

static bool lasts(const struct alarm *alarm)
{
    return !alarm->recovered_ms && alarm->kind != ALARM_CRASH;
}

static void append(struct detector *detector, const struct alarm *alarm)
{
    struct alarm *alarms = detector->alarms;
    if (detector->alarm_count == MAX_ALARMS) {
        /* Only one of each kind lasts. */
        size_t oldest = 0;
        while (lasts(&alarms[oldest]))
            oldest++;
        memmove(&alarms[oldest], &alarms[oldest + 1],
                (--detector->alarm_count - oldest) * sizeof *alarms);
    }
    alarms[detector->alarm_count++] = *alarm;
}

static bool apply(struct detector *detector, enum alarm_kind kind, enum ruling ruling,
                  struct alarm *raised)
{
    int64_t now_ms = detector->job->end_ns / MILLISECOND_NS;
    if (ruling == RULING_RAISE) {
        raised->kind = kind;
        raised->at_ms = now_ms;
        append(detector, raised);
    }
    for (size_t i = 0; ruling == RULING_RECOVER && i < detector->alarm_count; i++)
        if (detector->alarms[i].kind == kind && lasts(&detector->alarms[i]))
            detector->alarms[i].recovered_ms = now_ms;
    return ruling != RULING_NO_CHANGE;
}

static enum ruling judge(struct detector *detector, enum alarm_kind kind, struct alarm *alarm)
{
    switch (kind) {
    case ALARM_HANG:
        return hang_judge(&detector->hang, detector->job, alarm);
    case ALARM_SLOWDOWN:
        /* A loop that spins looks like one whose work has all gone to one place. */
        return detector->hang.hung_tid ? RULING_NO_CHANGE
                                       : slowdown_judge(&detector->slowdown, detector->job, alarm);
    case ALARM_CRASH:
        return crash_judge(&detector->crash, detector->job, alarm);
    default:
        return leak_judge(&detector->leak, detector->job, alarm);
    }
}

bool detector_add(struct detector *detector, const struct profile *segment,
                  const struct segment_info *info)
{
    if (!detector->kinds || !live_job_add(detector->job, segment, info))
        return false;
    bool has_changed = false;
    for (enum alarm_kind kind = 0; kind < ALARM_KIND_COUNT; kind++) {
        struct alarm alarm;
        /* The last segment is short, and shows a job that is ending. */
        if (detector->kinds & ALARM_BIT(kind) && (!*info->end_reason || kind == ALARM_CRASH))
            has_changed |= apply(detector, kind, judge(detector, kind, &alarm), &alarm);
    }
    return has_changed;
}

bool detector_add_crash(struct detector *detector, int exit_code)
{
    struct alarm alarm;
    return detector->kinds & ALARM_BIT(ALARM_CRASH) && detector->job->end_ns &&
           apply(detector, ALARM_CRASH,
                 crash_judge_exit(&detector->crash, detector->job, exit_code, &alarm), &alarm);
}

const struct alarm *detector_alarms(const struct detector *detector, size_t *count)
{
    *count = detector->alarm_count;
    return detector->alarms;
}
