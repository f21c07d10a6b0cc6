#include "controller/capture/agent.h"

#include "api/agent_status.h"
#include "api/pod.h"
#include "api/protocol.h"
#include "base/text.h"
#include "controller/capture/ending.h"
#include "controller/status.h"
#include "diagnose/finding.h"

static bool assign_agent(struct planner *planner, const char *name)
{
    planner->status->agent =
        (struct status_agent){ status_text(planner->status, name),
                               text_equal(name, AGENT_SIDECAR_NAME) ? AGENT_MODE_SIDECAR
                                                                    : AGENT_MODE_EPHEMERAL };
    return true;
}

static bool is_cut_off(const struct planner *planner, const char *agent)
{
    const struct agent_settings *settings = planner->view->settings;
    return agent_is_cut_off(planner->pod, agent, settings->ca_pem, settings->controller_ip);
}

static bool is_sidecar_passed_over(const struct planner *planner)
{
    return is_cut_off(planner, AGENT_SIDECAR_NAME) ||
           (planner->view->admits_better_agent && !pod_has_ended(planner->pod) &&
            !planner_state(planner, planner_target(planner), "terminated"));
}

const char *planner_serving_agent(const struct planner *planner)
{
    if (status_kept(planner->status, "AgentTooOld"))
        return NULL;
    bool is_launched = !planner->profiler->attaches;
    const char *agent =
        is_launched ? AGENT_SIDECAR_NAME : agent_serving(planner->pod, planner_target(planner));
    if (text_equal(agent, AGENT_SIDECAR_NAME) && is_sidecar_passed_over(planner))
        agent = agent_latest_ephemeral(planner->pod, is_launched ? "" : planner_target(planner));
    return agent && !is_cut_off(planner, agent) ? agent : NULL;
}

/* A pod's author can write a container that looks like an agent, so one that is there already
 * proves nothing. */
bool plan_check_entry(struct planner *planner)
{
    if (planner_agent(planner) || !planner->pod)
        return true;
    if (policy_refuses(planner->pod, planner->view->facts, planner->view->settings,
                       planner->findings))
        return planner_conclude(planner, false);
    if (is_sidecar_passed_over(planner))
        planner_decide_embedded_order(planner, EMBEDDED_ORDER_WITHDRAWN);
    if (planner->status->embedded_order == EMBEDDED_ORDER_UNDECIDED ||
        text_equal(planner_serving_agent(planner), AGENT_SIDECAR_NAME))
        return assign_agent(planner, AGENT_SIDECAR_NAME);
    return true;
}

bool plan_choose_agent(struct planner *planner)
{
    if (planner_agent(planner))
        return true;
    const json_t *pod = planner->pod;
    if (!planner_state(planner, planner_target(planner), "running"))
        return planner_end_before_window(planner);
    const char *serving = planner_serving_agent(planner);
    if (serving && !planner->needs_new_agent)
        return assign_agent(planner, serving);

    size_t count = agent_ephemeral_count(pod);
    if (planner_is_watch(planner) && count >= MAX_EPHEMERAL_AGENTS - AGENTS_LEFT_FOR_CAPTURES) {
        /* It may have waited a moment for the watch before it to end, which cost it nothing. */
        status_unkeep(planner->status, "CaptureQueued");
        findings_add(planner->findings, "WatchAgentLimit",
                     "the pod has had %zu of its %d agents, so container %s is no longer watched",
                     count, MAX_EPHEMERAL_AGENTS, planner_target(planner));
        return planner_conclude(planner, false);
    }
    if (count >= MAX_EPHEMERAL_AGENTS) {
        findings_add(planner->findings, "AgentLimitReached", "the pod has had %zu agents", count);
        return planner_conclude(planner, false);
    }
    char name[64];
    do
        snprintf(name, sizeof name, AGENT_EPHEMERAL_PREFIX "%zu", ++count);
    while (pod_container_spec(pod, name));
    planner->plan.add_agent = true;
    return assign_agent(planner, name);
}
