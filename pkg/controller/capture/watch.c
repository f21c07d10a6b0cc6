#include "controller/capture/watch.h"

#include "api/capture.h"
#include "api/pod.h"
#include "base/text.h"
#include "controller/capture/ending.h"
#include "controller/capture/follow.h"
#include "controller/capture/watch_end.h"
#include "controller/status.h"
#include "diagnose/finding.h"
#include "diagnose/pod_state.h"

#include <sys/param.h>

#define NAMING_MS MINUTE_MS
/* How long a busy kubelet may take to tell of an exit that the agent has seen. */
#define STATUS_LAG_MS (15 * SECOND_MS)
/* An agent that was asked to stop, and is silent for this long, is not waited for. */
#define SILENCE_MS (30 * SECOND_MS)
/* One that goes on sending is waited for until then, so that a namespace's deletion ends. */
#define LONGEST_DELIVERY_MS (2 * MINUTE_MS)
/* Time for the replica that an agent has moved to to say so. */
#define UNHEARD_MS (90 * SECOND_MS)

static bool is_disowned(const struct planner *planner)
{
    const json_t *capture = planner->view->capture;
    if (!planner->pod || !json_at(capture, "metadata", "labels", LABEL_WATCH))
        return false;
    struct handled served = watched_read(planner->pod);
    AUTO_FREE char *name = watch_name_for_pod(planner->pod, &served);
    return !text_equal(name, json_text_at(capture, "metadata", "name"));
}

static bool is_deleted(const json_t *object)
{
    return json_at(object, "metadata", "deletionTimestamp");
}

static bool cancel(struct planner *planner)
{
    findings_add(planner->findings, "CaptureCancelled", "the watch was withdrawn before it began");
    return planner_conclude_watch(planner, NULL);
}

bool plan_await_naming(struct planner *planner)
{
    if (planner->status->pod_uid || !is_disowned(planner))
        return true;
    return is_deleted(planner->view->capture) ||
                   planner_is_past(planner, planner->view->heard_ms + NAMING_MS)
               ? cancel(planner)
               : false;
}

/* Whether the run is over. `*end` is its terminated state, if the pod still tells that. */
static bool find_end(const struct planner *planner, const json_t **end)
{
    const struct status_target *target = &planner->status->target;
    const json_t *container = pod_container_status(planner->pod, target->container);
    const json_t *latest = json_at(container, "state", "terminated");
    const json_t *earlier = json_at(container, "lastState", "terminated");
    int64_t later_runs = json_integer_at(container, "restartCount") - target->restarts;
    int64_t running_ms = json_time_at(container, "state", "running", "startedAt");
    if (target->started_ms) {
        *end = json_time_at(latest, "startedAt") == target->started_ms    ? latest
               : running_ms == target->started_ms && later_runs == 0      ? NULL
               : json_time_at(earlier, "startedAt") == target->started_ms ? earlier
                                                                          : NULL;
        if (*end || (running_ms && running_ms != target->started_ms))
            return true;
    } else if (pod_container_awaits_restart(container)) {
        *end = later_runs == 0 ? earlier : NULL;
    } else {
        *end = later_runs == 0 ? latest : later_runs == 1 ? earlier : NULL;
    }
    return *end || latest || later_runs > 0 || !planner->pod || pod_has_ended(planner->pod);
}

static void note_deletion(struct planner *planner)
{
    struct status *status = planner->status;
    int64_t deleted_ms = pod_state_disrupted_ms(planner->pod);
    if (!status->pod_deleted_ms && !status->exit.reason)
        status->pod_deleted_ms = planner->pod ? deleted_ms : planner->view->now_ms;
}

static void note_exit(struct planner *planner, const json_t *end)
{
    struct status *status = planner->status;
    if (!end || status->exit.reason)
        return;
    status->target.started_ms = json_time_at(end, "startedAt");
    status->recording.target_ended_ms = json_time_at(end, "finishedAt");
    bool was_deleted =
        status->pod_deleted_ms && status->pod_deleted_ms <= status->recording.target_ended_ms;
    struct pod_exit exit = pod_state_exit(planner->pod, planner_target(planner),
                                          json_text_at(end, "startedAt"), was_deleted);
    if (exit.reason)
        status->exit = (struct status_exit){ some_int(exit.code), exit.reason };
    status->target.exit_code = status->exit.code;
}

/* Whether the agent may still send something. */
static bool awaits_delivery(struct planner *planner)
{
    const struct status *status = planner->status;
    if (status->stage < STAGE_ORDERED || status->recording.ended_ms ||
        status->recording.cannot_watch ||
        (planner->pod && !planner_state(planner, planner_agent(planner), "running")))
        return false;
    int64_t asked_ms = status->stop_requested_ms;
    int64_t patience_ms = planner->pod && status->recording.accepted_ms ? SILENCE_MS : DRAIN_MS;
    if (!planner_is_past(planner, MIN(MAX(asked_ms, planner->view->heard_ms) + patience_ms,
                                      asked_ms + LONGEST_DELIVERY_MS)))
        return true;
    if (planner->pod && status->recording.started_ms) {
        findings_add(planner->findings, "AgentLost",
                     "the agent was asked to stop, and its last data have not arrived");
        planner->status->partial = true;
    }
    return false;
}

/* NULL while it is to go on. */
static const char *reason_to_end(struct planner *planner, bool is_run_over)
{
    const struct status *status = planner->status;
    /* The pod of a node that has died stays, and its status never changes again. */
    int64_t deadline_ms = json_time_at(planner->pod, "metadata", "deletionTimestamp");
    if (is_run_over || (deadline_ms && planner_is_past(planner, deadline_ms + SILENCE_MS)))
        return status->pod_deleted_ms ? "the pod was deleted" : "its container has ended";
    if (is_deleted(planner->view->capture))
        return "its Capture was deleted";
    return status->stop_requested_ms || is_disowned(planner)
               ? "the annotations no longer ask for it"
               : NULL;
}

bool plan_end_watch(struct planner *planner)
{
    struct status *status = planner->status;
    findings_merge(planner->findings, status->recording.findings);
    const json_t *end = NULL;
    bool is_run_over = find_end(planner, &end);
    note_deletion(planner);
    note_exit(planner, end);
    const char *why = reason_to_end(planner, is_run_over);
    if (!why)
        return !status_kept(status, "WatchStopped");
    planner_note_time(planner, &status->stop_requested_ms);
    if (awaits_delivery(planner))
        return false;
    if (status->recording.started_ms)
        return planner_conclude_watch(planner, why);
    return is_run_over ? planner_end_before_window(planner) : cancel(planner);
}

bool plan_replace_old_agent(struct planner *planner)
{
    struct status *status = planner->status;
    if (!status->recording.cannot_watch || status->recording.accepted_ms)
        return true;
    bool was_replaced = status_kept(status, "AgentTooOld");
    if (was_replaced && planner_state(planner, planner_agent(planner), "running")) {
        json_t *finding = findings_add(
            planner->findings, "AgentTooOld",
            "%s cannot watch either, so the chart's image is older than the controller",
            planner_agent(planner));
        json_object_set_new(finding, "severity", json_string(SEVERITY_ERROR));
        return planner_conclude_watch(planner, NULL);
    }
    /* After the replacement, a replica that has yet to hear of that may say it of the old one. */
    status->recording.cannot_watch = false;
    if (was_replaced)
        return true;
    status_keep(status, findings_add(planner->findings, "AgentTooOld",
                                     "%s cannot watch, so the watch needs another agent",
                                     planner_agent(planner)));
    status->agent = (struct status_agent){ 0 };
    status->privilege = (struct status_privilege){ 0 };
    status_enter(status, STAGE_ADMITTED, planner->view->now_ms);
    return true;
}

bool plan_follow_watch(struct planner *planner)
{
    const struct status_recording *recording = &planner->status->recording;
    planner_note_delivery(planner);
    if (recording->accepted_ms) {
        status_unkeep(planner->status, "BudgetExceeded");
        status_unkeep(planner->status, "CaptureQueued");
    }
    if (recording->started_ms)
        planner_reach(planner, STAGE_RECORDING);
    /* The kubelet may stop the agent of a pod that is on its way out before the workload. */
    if (planner->status->pod_deleted_ms)
        return false;
    if (!recording->ended_ms)
        return true;
    if (!planner_is_past(planner, recording->ended_ms + STATUS_LAG_MS))
        return false;
    findings_add(planner->findings, "AgentLost",
                 "the agent ended the recording (%s), and the container has not ended",
                 recording->end_reason ?: "no reason");
    return planner_conclude_watch(planner, NULL);
}

/* It goes on, as the agent keeps what it records and may come back. */
bool plan_note_silence(struct planner *planner)
{
    const struct status *status = planner->status;
    if (status->recording.heard_by ||
        !planner_is_past(planner, planner->view->heard_ms + UNHEARD_MS))
        return false;
    if (planner->view->is_node_unreachable)
        findings_add(planner->findings, "NodeLost", "node %s has stopped reporting",
                     status->target.node);
    findings_add(planner->findings, "WatchSilent", "nothing arrives from %s",
                 planner_agent(planner));
    return false;
}
