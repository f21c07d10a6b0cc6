#include "controller/capture/planner.h"

#include "api/admission_note.h"
#include "api/agent_status.h"
#include "api/duration.h"
#include "api/pod.h"
#include "api/protocol.h"
#include "base/text.h"
#include "controller/status.h"
#include "diagnose/finding.h"
#include "diagnose/pod_state.h"

#include <sys/param.h>

int64_t planner_recorded_ms(const struct planner *planner, const char *field)
{
    return json_time_at(planner->status, "recording", field);
}

const char *planner_agent(const struct planner *planner)
{
    return json_text_at(planner->status, "agent", "container");
}

const char *planner_target(const struct planner *planner)
{
    return json_text_at(planner->status, "target", "container");
}

const json_t *planner_state(const struct planner *planner, const char *container, const char *state)
{
    return json_at(pod_container_status(planner->pod, container), "state", state);
}

bool planner_is_past(struct planner *planner, int64_t time_ms)
{
    if (planner->view->now_ms >= time_ms)
        return true;
    if (!planner->plan.wake_ms || time_ms < planner->plan.wake_ms)
        planner->plan.wake_ms = time_ms;
    return false;
}

int64_t planner_note_time(struct planner *planner, const char *field)
{
    if (!json_at(planner->status, field))
        json_object_set_new(planner->status, field,
                            json_string(clock_format(planner->view->now_ms, 3).text));
    return json_time_at(planner->status, field);
}

/* Whatever an agent may have stored becomes a report. */
bool planner_conclude(struct planner *planner, bool partial)
{
    bool recorded = planner_recorded_ms(planner, "acceptedAt");
    if (planner_judge_start(planner) || (recorded && partial))
        json_object_set_new(planner->status, "partial", json_true());
    if (recorded)
        planner_note_time(planner, "convertingSince");
    status_set_phase(planner->status, recorded ? PHASE_CONVERTING : PHASE_FAILED,
                     planner->view->now_ms);
    return false;
}

int64_t planner_created_ms(const struct planner *planner)
{
    return json_time_at(planner->view->capture, "metadata", "creationTimestamp");
}

bool planner_is_from_annotations(const struct planner *planner)
{
    return json_at(planner->view->capture, "metadata", "labels", LABEL_POD_UID);
}

bool planner_has_sidecar(const struct planner *planner)
{
    return text_equal(planner_agent(planner), AGENT_SIDECAR_NAME);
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
    json_t *finding =
        pod_state_explain(planner->pod, planner_target(planner),
                          json_text_at(planner->status, "target", "startedAt"), planner->findings);
    if (finding || !json_at(planner->status, "podDeletedAt"))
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

struct capture_plan capture_plan(const struct capture_view *view)
{
    static bool (*const steps[])(struct planner *) = {
        plan_read_options,     plan_heed_stop,         plan_bind_to_pod,
        plan_describe_target,  plan_note_admission,    plan_note_target_start,
        plan_check_launcher,   plan_note_sidecar_wait, plan_check_entry,
        plan_note_limits,      plan_note_memory,       plan_check_agent_start,
        plan_await_target,     plan_await_turn,        plan_choose_privilege,
        plan_choose_agent,     plan_follow_recording,  plan_check_agent_memory,
        plan_check_agent_end,  plan_await_node,        plan_give_order,
        plan_await_acceptance, plan_check_deadline,
    };
    struct planner planner = { .view = view,
                               .pod = view->pod,
                               .status = status_draft(view->capture) };
    planner.findings = json_at(planner.status, "findings");
    for (size_t i = 0; i < ARRAY_LENGTH(steps); i++) {
        bool goes_on = steps[i](&planner);
        if (!plan_check_memory(&planner) || !goes_on)
            break;
    }
    status_recall_kept(planner.status);
    planner.plan.status = planner.status;
    return planner.plan;
}
