#include "controller/capture/planner.h"

#include "api/capture.h"
#include "api/pod.h"
#include "api/protocol.h"
#include "base/text.h"

int64_t planner_created_ms(const struct planner *planner)
{
    return json_time_at(planner->view->capture, "metadata", "creationTimestamp");
}

const char *planner_agent(const struct planner *planner)
{
    return planner->status->agent.container;
}

const char *planner_target(const struct planner *planner)
{
    return planner->status->target.container;
}

bool planner_is_watch(const struct planner *planner)
{
    return capture_is_watch(planner->view->capture);
}

bool planner_has_sidecar(const struct planner *planner)
{
    return text_equal(planner_agent(planner), AGENT_SIDECAR_NAME);
}

bool planner_is_from_annotations(const struct planner *planner)
{
    return json_at(planner->view->capture, "metadata", "labels", LABEL_POD_UID);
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

int64_t planner_note_time(const struct planner *planner, int64_t *time_ms)
{
    if (!*time_ms)
        *time_ms = planner->view->now_ms;
    return *time_ms;
}

void planner_reach(struct planner *planner, enum stage stage)
{
    if (planner->status->stage < stage)
        status_enter(planner->status, stage, planner->view->now_ms);
}

void planner_decide_embedded_order(struct planner *planner, enum embedded_order decision)
{
    if (planner->status->embedded_order == EMBEDDED_ORDER_UNDECIDED)
        planner->status->embedded_order = decision;
}
