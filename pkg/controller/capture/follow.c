#include "controller/capture/follow.h"

#include "api/agent_status.h"
#include "api/annotations.h"
#include "api/capture.h"
#include "api/pod.h"
#include "api/pod_memory.h"
#include "api/protocol.h"
#include "base/text.h"
#include "controller/capture/ending.h"
#include "controller/capture/sidecar.h"
#include "controller/capture/start.h"
#include "controller/status.h"
#include "diagnose/finding.h"
#include "profile/segment.h"

#include <sys/param.h>

/* An agent that can reach us says something at least every few seconds. */
#define SILENCE_MS MINUTE_MS
/* How long past its end a window may still deliver, as through an outage of the store. */
#define LONGEST_OVERRUN_MS HOUR_MS

static bool has_restarted(const struct planner *planner)
{
    const json_t *status = pod_container_status(planner->pod, planner_target(planner));
    const json_t *exit = json_at(status, "state", "terminated");
    const char *policy = json_text_at(planner->pod, "spec", "restartPolicy");
    if (!planner->pod || pod_has_ended(planner->pod) ||
        json_at(planner->pod, "metadata", "deletionTimestamp"))
        return false;
    if (exit)
        return text_equal(policy, "Always") ||
               (text_equal(policy, "OnFailure") && json_integer_at(exit, "exitCode") != 0);
    return json_integer_at(status, "restartCount") > planner->status->target.restarts ||
           (json_at(status, "state", "waiting") && json_at(status, "lastState", "terminated"));
}

/* The container's status, which tells why it ended, lags behind the agent's word. */
static bool is_end_untold(const struct planner *planner)
{
    return planner->pod && !pod_has_ended(planner->pod) &&
           !planner_state(planner, planner_target(planner), "terminated") &&
           !json_at(planner->pod, "metadata", "deletionTimestamp");
}

/* The agent can tell only that it saw no process, or saw it go. */
static bool conclude_unopened(struct planner *planner, int64_t ended_ms)
{
    if (is_end_untold(planner) && !planner_is_past(planner, ended_ms + DRAIN_MS))
        return false;
    bool was_killed = planner_explain_end(planner);
    if (!is_end_untold(planner))
        planner_explain_early_end(planner);
    return planner_conclude(planner, was_killed);
}

/* A workload that simply ends is no loss, but one that is killed or starts again is. */
static bool conclude_at_exit(struct planner *planner, int64_t exit_ms)
{
    bool was_killed = planner_explain_end(planner);
    if (has_restarted(planner)) {
        findings_add(planner->findings, "TargetRestarted",
                     "container %s ended inside the window, and is started again",
                     planner_target(planner));
        return planner_conclude(planner, true);
    }
    return !was_killed && is_end_untold(planner) && !planner_is_past(planner, exit_ms + DRAIN_MS)
               ? false
               : planner_conclude(planner, was_killed);
}

/* The kubelet may stop the agent before the workload, and before it has said why. */
static bool conclude_at_stop(struct planner *planner, int64_t ended_ms)
{
    if (planner_explain_end(planner))
        return planner_conclude(planner, true);
    bool is_unasked = is_end_untold(planner) && !planner->status->stop_requested_ms;
    return is_unasked && !planner_is_past(planner, ended_ms + DRAIN_MS)
               ? false
               : planner_conclude(planner, is_unasked);
}

/* An ephemeral agent that has given way for lack of memory may be just ahead of the kill. */
static bool conclude_near_limit(struct planner *planner, int64_t ended_ms)
{
    if (is_end_untold(planner) && !has_restarted(planner))
        return planner_is_past(planner, ended_ms + DRAIN_MS) && planner_conclude(planner, false);
    return planner_conclude(planner, planner_explain_end(planner) != NULL);
}

/* A finished Job's pod may be deleted at once. One that has ended by then gets no grace period. */
static void note_deletion(struct planner *planner)
{
    const json_t *grace = json_at(planner->pod, "metadata", "deletionGracePeriodSeconds");
    bool is_deleted = planner->pod
                          ? grace && (json_integer_value(grace) > 0 || !pod_has_ended(planner->pod))
                          : !planner->status->recording.ended_ms;
    if (is_deleted && planner->status->recording.started_ms)
        planner_note_time(planner, &planner->status->pod_deleted_ms);
}

bool planner_note_delivery(struct planner *planner)
{
    const char *store_error = planner->status->recording.store_error;
    const char *quota_error = planner->status->recording.quota_error;
    const char *namespace_quota_error = planner->status->recording.namespace_quota_error;
    if (store_error)
        findings_add(planner->findings, "StoreUnavailable", "%s", store_error);
    if (namespace_quota_error)
        findings_add(planner->findings, "NamespaceQuotaReached", "%s", namespace_quota_error);
    if (quota_error)
        findings_add(planner->findings, "CaptureQuotaReached", "%s", quota_error);
    return quota_error || namespace_quota_error;
}

bool plan_follow_recording(struct planner *planner)
{
    note_deletion(planner);
    bool is_cut_short = planner_note_delivery(planner);
    int64_t ended_ms = planner->status->recording.ended_ms;
    const char *reason = planner->status->recording.end_reason;
    if (ended_ms && !planner->status->recording.started_ms && !*planner->options.process &&
        planner->profiler->attaches && !planner->status->stop_requested_ms &&
        (text_equal(reason, END_STOPPED) || text_equal(reason, END_TARGET_EXITED)))
        return conclude_unopened(planner, ended_ms);
    if (ended_ms && !is_cut_short && text_equal(reason, END_TARGET_EXITED))
        return conclude_at_exit(planner, ended_ms);
    if (ended_ms && !is_cut_short && text_equal(reason, END_STOPPED))
        return conclude_at_stop(planner, ended_ms);
    if (ended_ms && !is_cut_short && text_equal(reason, END_FAILED) && !planner_is_watch(planner) &&
        planner->status->recording.started_ms && !planner_has_sidecar(planner) &&
        pod_memory_limit(planner->pod))
        return conclude_near_limit(planner, ended_ms);
    if (ended_ms)
        return planner_conclude(planner, is_cut_short);
    if (planner->status->recording.started_ms)
        planner_reach(planner, STAGE_RECORDING);
    return true;
}

bool plan_check_agent_start(struct planner *planner)
{
    const char *removed =
        json_text_at(planner->pod, "metadata", "annotations", ANNOTATION_AGENT_REMOVED);
    AUTO_FREE char *failure = planner_has_sidecar(planner) && removed
                                  ? xstrdup(removed)
                                  : agent_start_failure(planner->pod, planner_agent(planner));
    if (!failure || planner->status->recording.ended_ms)
        return true;
    findings_add(planner->findings,
                 agent_failure_is_image(failure) ? "AgentImageUnavailable" : "AgentCannotStart",
                 "%s", failure);
    return planner_has_sidecar(planner) ? planner_conclude_when_freed(planner, AGENT_SIDECAR_NAME)
                                        : planner_conclude(planner, true);
}

static bool lose_agent(struct planner *planner, const char *how)
{
    if (planner->view->is_node_unreachable)
        findings_add(planner->findings, "NodeLost", "node %s has stopped reporting",
                     planner->status->target.node);
    planner_explain_end(planner);
    findings_add(planner->findings,
                 planner->status->recording.accepted_ms ? "AgentLost" : "AgentUnreachable", "%s",
                 how);
    return planner_conclude(planner, true);
}

static bool lose_sidecar(struct planner *planner)
{
    if (planner->status->recording.accepted_ms)
        return lose_agent(planner, planner->pod ? "the pod ended before the last segment arrived"
                                                : "the pod was deleted before the last segment "
                                                  "arrived");
    bool ran = !text_is_empty(planner->status->target.image_id);
    bool had_order = planner->status->embedded_order == EMBEDDED_ORDER_USED;
    return ran && had_order && !status_kept(planner->status, "TargetNotStarted")
               ? lose_agent(planner, "the pod ended before its agent was heard from")
               : planner_end_before_window(planner);
}

/* An ephemeral agent dies with its target, with no time to say so. */
static bool lose_ephemeral_agent(struct planner *planner)
{
    const json_t *exit = planner_state(planner, planner_agent(planner), "terminated");
    bool target_ended = pod_has_ended(planner->pod) || has_restarted(planner) ||
                        planner_state(planner, planner_target(planner), "terminated");
    if (!planner->status->recording.started_ms && (target_ended || !planner->pod))
        return planner_end_before_window(planner);
    if (target_ended) {
        planner->status->recording.end_reason = END_TARGET_EXITED;
        /* So that the report can tell whether it died with more than its last moments unsent. */
        const json_t *status = pod_container_status(planner->pod, planner_target(planner));
        planner->status->recording.target_ended_ms =
            json_time_at(status, "state", "terminated", "finishedAt")
                ?: json_time_at(status, "lastState", "terminated", "finishedAt");
        return conclude_at_exit(planner, 0);
    }
    if (!planner->pod)
        return lose_agent(planner, "the pod was deleted before the last segment arrived");
    const char *last_words = json_text_at(exit, "message");
    AUTO_FREE char *how =
        xasprintf("the agent exited with code %d. %.900s", (int)json_integer_at(exit, "exitCode"),
                  last_words ? last_words : "");
    return lose_agent(planner, how);
}

bool plan_check_agent_end(struct planner *planner)
{
    if (!pod_has_ended(planner->pod)) {
        /* The kubelet starts a sidecar again. */
        if (planner->pod && (planner_has_sidecar(planner) ||
                             !planner_state(planner, planner_agent(planner), "terminated")))
            return true;
        int64_t gone_ms = planner_note_time(planner, &planner->status->agent_gone_ms);
        if (!planner_is_past(planner, MAX(gone_ms, planner->view->heard_ms) + DRAIN_MS) &&
            !planner_is_past(planner, gone_ms + SILENCE_MS))
            return false;
    }
    return planner_has_sidecar(planner) ? lose_sidecar(planner) : lose_ephemeral_agent(planner);
}

bool plan_await_acceptance(struct planner *planner)
{
    if (planner->status->recording.accepted_ms)
        return true;
    const json_t *running = planner_state(planner, planner_agent(planner), "running");
    if (planner->view->ahead) {
        AUTO_FREE char *reason = xasprintf("the agent is busy with %s", planner->view->ahead);
        planner_note_wait(planner, "CaptureQueued", reason);
        return planner_await(planner, "the agent to finish another capture");
    }
    /* It may be recording into its spool, so this is said but does not end the Capture. */
    int64_t since_ms = MAX(json_time_at(running, "startedAt"), planner->view->heard_ms);
    if (running && planner_is_past(planner, since_ms + SILENCE_MS))
        findings_add(planner->findings, "AgentUnreachable", "%s runs and has not been heard from",
                     planner_agent(planner));
    return planner_await(planner, running ? "word from the agent" : "the agent to start");
}

static int64_t window_end_ms(const struct planner *planner)
{
    const struct options *options = &planner->options;
    if (planner->status->stop_requested_ms)
        return planner->status->stop_requested_ms;
    if (!planner->status->recording.started_ms)
        return planner->status->recording.accepted_ms + options->timeout_ms + options->delay_ms;
    return options->duration_ms == DURATION_UNTIL_EXIT
               ? 0
               : planner->status->recording.started_ms + options->duration_ms;
}

static bool is_silent_after(struct planner *planner, int64_t due_ms)
{
    return due_ms && planner_is_past(planner, MIN(MAX(due_ms, planner->view->heard_ms) + SILENCE_MS,
                                                  due_ms + LONGEST_OVERRUN_MS));
}

/* The agent keeps the time. This is for one that has fallen silent. */
bool plan_check_deadline(struct planner *planner)
{
    if (is_silent_after(planner, window_end_ms(planner)))
        return lose_agent(planner,
                          "the window is over, and the agent's last segment has not arrived");
    /* The pod of a node that has died stays, and its status never changes again. */
    if (is_silent_after(planner, json_time_at(planner->pod, "metadata", "deletionTimestamp")))
        return lose_agent(planner, "the pod is past its grace period, and the agent is silent");
    if (planner->status->recording.started_ms &&
        planner_is_past(planner, planner->view->heard_ms + LONGEST_OVERRUN_MS))
        return lose_agent(planner, "the agent has been silent for an hour");
    return false;
}
