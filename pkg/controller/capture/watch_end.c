#include "controller/capture/watch_end.h"

#include "controller/status.h"
#include "diagnose/finding.h"

static void note_stop(struct planner *planner, bool awaits_crash)
{
    findings_add(planner->findings, "WatchStopped", "container %s is no longer recorded%s",
                 planner_target(planner), awaits_crash ? "; only a crash is still reported" : "");
    planner->status->partial = true;
    size_t index;
    json_t *finding;
    json_array_foreach(planner->findings, index, finding)
        status_keep(planner->status, finding);
}

bool planner_conclude_watch(struct planner *planner, const char *why)
{
    struct status *status = planner->status;
    int64_t now_ms = planner->view->now_ms;
    if (!status->recording.started_ms) {
        status_end(status, STAGE_FAILED, now_ms);
        return false;
    }
    if (!why) {
        /* An agent that gave way near the memory limit has recorded what led up to the kill. */
        bool awaits_crash = planner->watch.kinds & ALARM_BIT(ALARM_CRASH);
        note_stop(planner, awaits_crash);
        if (awaits_crash)
            return false;
    }
    status_end(status, STAGE_SUCCEEDED, now_ms);
    struct condition ending = status_ending(status);
    ending.reason = "WatchEnded";
    ending.message = why ?: "it had to stop";
    status_set_ending(status, &ending);
    return false;
}
