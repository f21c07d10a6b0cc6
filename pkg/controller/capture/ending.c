#include "controller/capture/ending.h"

#include "api/admission_note.h"
#include "api/agent_status.h"
#include "api/duration.h"
#include "base/text.h"
#include "controller/capture/start.h"
#include "controller/capture/watch_end.h"
#include "controller/status.h"
#include "diagnose/finding.h"
#include "diagnose/pod_state.h"
#include "profile/segment.h"

#include <sys/param.h>

static void note_exit(struct planner *planner)
{
    struct status *status = planner->status;
    if (!status->recording.started_ms || text_equal(status->recording.end_reason, END_DURATION))
        return;
    struct time_text started = clock_format(status->target.started_ms, 0);
    /* An earlier pass would have concluded, had the container ended by then. */
    bool was_deleted = status->pod_deleted_ms && status->pod_deleted_ms < planner->view->now_ms;
    struct pod_exit end =
        pod_state_exit(planner->pod, planner_target(planner),
                       status->target.started_ms ? started.text : NULL, was_deleted);
    if (end.reason)
        status->exit = (struct status_exit){ some_int(end.code), end.reason };
}

/* Whatever an agent may have stored becomes a report. */
bool planner_conclude(struct planner *planner, bool partial)
{
    if (planner_is_watch(planner))
        return planner_conclude_watch(planner, NULL);
    bool recorded = planner->status->recording.accepted_ms;
    note_exit(planner);
    if (planner_judge_start(planner) || (recorded && partial))
        planner->status->partial = true;
    status_end(planner->status, recorded ? STAGE_CONVERTING : STAGE_FAILED, planner->view->now_ms);
    return false;
}

static void explain_missing_sidecar(struct planner *planner)
{
    if (!planner->pod || agent_sidecar_present(planner->pod) ||
        !planner_is_from_annotations(planner) || *admission_note_read(planner->pod).withheld ||
        !policy_prefers_sidecar(planner->pod, &planner->options))
        return;
    const char *obstacle =
        policy_sidecar_obstacle(planner->pod, &planner->options, planner->view->facts);
    findings_add(planner->findings, "SidecarMissing", "the pod has no sidecar, as %s",
                 obstacle ? obstacle
                          : "the webhook could not be reached when it was created, or it was "
                            "annotated later");
}

json_t *planner_explain_end(struct planner *planner)
{
    int64_t started_ms = planner->status->target.started_ms;
    struct time_text started = clock_format(started_ms, 0);
    json_t *finding = pod_state_explain(planner->pod, planner_target(planner),
                                        started_ms ? started.text : NULL, planner->findings);
    if (finding || !planner->status->pod_deleted_ms)
        return finding;
    return findings_add(planner->findings, "PodDeleted", "the pod was deleted inside the window");
}

bool planner_end_before_window(struct planner *planner)
{
    json_object_set_new(planner_explain_end(planner), "severity", json_string(SEVERITY_ERROR));
    planner_explain_early_end(planner);
    explain_missing_sidecar(planner);
    return planner_conclude(planner, false);
}

bool planner_await(struct planner *planner, const char *awaited)
{
    if (planner_is_watch(planner))
        return false;
    /* A Job may be queued for days, so by default only time on a node counts. */
    int64_t since_ms = planner_created_ms(planner);
    if (!json_at(planner->view->capture, "spec", "timeout")) {
        int64_t scheduled_ms = json_time_at(planner->pod, "status", "startTime");
        if (planner->pod && !scheduled_ms)
            return false;
        since_ms = MAX(since_ms, scheduled_ms);
    }
    if (!planner_is_past(planner,
                         since_ms + planner->options.delay_ms + planner->options.timeout_ms))
        return false;
    findings_add(planner->findings, "CaptureTimedOut", "waited %s for %s",
                 duration_format(planner->options.timeout_ms).text, awaited);
    return planner_conclude(planner, false);
}
