#include "controller/capture/planner.h"

#include "api/agent_status.h"
#include "api/capture_set.h"
#include "api/nsys_pod.h"
#include "api/pod.h"
#include "api/protocol.h"
#include "base/text.h"
#include "controller/status.h"
#include "diagnose/finding.h"

#include <sys/param.h>

/* In case the set's own nudge is lost. */
#define SET_RECHECK_MS (30 * SECOND_MS)

static bool is_admitted(const struct planner *planner)
{
    return json_at(planner->status, "admittedAt");
}

static bool is_undecided(const struct planner *planner)
{
    return capture_embedded_order_is(planner->status, EMBEDDED_UNDECIDED);
}

static void decide_embedded_order(struct planner *planner, const char *state)
{
    if (is_undecided(planner))
        json_object_set_new(planner->status, "embeddedOrder", json_string(state));
}

static bool admit(struct planner *planner, const char *embedded_order)
{
    decide_embedded_order(planner, embedded_order);
    planner_note_time(planner, "admittedAt");
    return true;
}

/* A Capture that its set went on without is on its own. */
static bool follows_set(const struct planner *planner)
{
    const json_t *set = planner->view->set;
    return set && set_starts_together(set) && capture_phase(set) <= PHASE_RECORDING &&
           (json_at(set, "status", "members") ? set_has_member(set, planner->view->capture)
                                              : set_is_from_annotations(set));
}

static bool await_set(struct planner *planner, const char *awaited)
{
    findings_add(planner->findings, "WaitingForSet", "CaptureSet %s waits for %s",
                 json_text_at(planner->view->set, "metadata", "name"), awaited);
    return planner_is_past(planner, planner->view->now_ms + SET_RECHECK_MS);
}

static bool assign_agent(struct planner *planner, const char *name)
{
    const char *mode = text_equal(name, AGENT_SIDECAR_NAME) ? "sidecar" : "ephemeral";
    json_object_set_new(planner->status, "agent",
                        json_pack("{ss ss}", "container", name, "mode", mode));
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
    bool is_nsys = nsys_records_capture(planner->view->capture);
    const char *agent =
        is_nsys ? AGENT_SIDECAR_NAME : agent_serving(planner->pod, planner_target(planner));
    if (text_equal(agent, AGENT_SIDECAR_NAME) && is_sidecar_passed_over(planner))
        agent = agent_latest_ephemeral(planner->pod, is_nsys ? "" : planner_target(planner));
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
        decide_embedded_order(planner, EMBEDDED_WITHDRAWN);
    if (is_undecided(planner) || text_equal(planner_serving_agent(planner), AGENT_SIDECAR_NAME))
        return assign_agent(planner, AGENT_SIDECAR_NAME);
    return true;
}

/* The sidecar began by itself. What it has is kept where no later window can take its place, or
 * where it ran on while no controller was there to say otherwise. */
static bool must_keep_embedded_order(const struct planner *planner)
{
    int64_t began_ms = json_time_at(planner->status, "target", "startedAt");
    return !planner->pod || pod_has_ended(planner->pod) ||
           json_at(planner->pod, "metadata", "deletionTimestamp") ||
           planner_state(planner, planner_target(planner), "terminated") ||
           (!follows_set(planner) && began_ms && planner->view->now_ms > began_ms + DRAIN_MS &&
            !json_at(planner->status, "readyAt"));
}

bool plan_await_target(struct planner *planner)
{
    if (is_admitted(planner))
        return true;
    if (is_undecided(planner) && must_keep_embedded_order(planner))
        return admit(planner, EMBEDDED_USED);
    if (!planner->pod || pod_has_ended(planner->pod))
        return planner_end_before_window(planner);
    if (options_await_trigger(&planner->options))
        return planner_await(planner, "a trigger");

    /* A sidecar on its own should have its order before the workload starts. */
    bool ready =
        planner_has_sidecar(planner) && !follows_set(planner)
            ? json_at(planner->status, "target", "node") && !planner_awaits_own_init(planner)
            : planner_state(planner, planner_target(planner), "running") != NULL;
    if (ready && !json_at(planner->pod, "metadata", "deletionTimestamp")) {
        planner_note_time(planner, "readyAt");
        return true;
    }
    json_object_del(planner->status, "readyAt");
    return follows_set(planner) ? await_set(planner, "this pod to run")
                                : planner_await(planner, "the container to run");
}

static bool take_place(struct planner *planner, const char *embedded_order)
{
    const struct budget_answer *answer = planner->view->budget;
    planner->plan.asks_budget = !answer;
    if (!answer)
        return false;
    if (answer->granted)
        return admit(planner, embedded_order);
    decide_embedded_order(planner, EMBEDDED_WITHDRAWN);
    planner_note_wait(planner, answer->queued ? "CaptureQueued" : "BudgetExceeded", answer->reason);
    return planner_await(planner,
                         answer->queued ? "the agent to finish another capture" : "the budget");
}

static bool await_turn_of_set(struct planner *planner)
{
    const json_t *set = json_at(planner->view->set, "status");
    /* The set has taken this place, unless the agent was busy. */
    if (json_at(set, "admittedAt"))
        return take_place(planner, json_true_at(set, "usesEmbeddedOrders") ? EMBEDDED_USED
                                                                           : EMBEDDED_WITHDRAWN);
    const json_t *wait = json_find(json_at(set, "findings"), "code", "BudgetExceeded");
    if (!wait)
        return await_set(planner, "its other pods, or its delay");
    decide_embedded_order(planner, EMBEDDED_WITHDRAWN);
    status_keep(planner->status, wait);
    return await_set(planner, "the budget");
}

bool plan_await_turn(struct planner *planner)
{
    if (is_admitted(planner))
        return true;
    if (follows_set(planner))
        return await_turn_of_set(planner);
    if (json_true_at(planner->view->capture, "spec", "dump"))
        return admit(planner, EMBEDDED_WITHDRAWN);

    /* A sidecar that waited out a long delay by itself would hold a place meanwhile. */
    if (planner->options.delay_ms > AGENT_HEAD_START_MS)
        decide_embedded_order(planner, EMBEDDED_WITHDRAWN);
    int64_t opens_ms =
        planner->options.delay_ms +
        MAX(planner_created_ms(planner), json_time_at(planner->status, "target", "startedAt"));
    if (!is_undecided(planner) && !planner_is_past(planner, opens_ms - AGENT_HEAD_START_MS))
        return false;
    return take_place(planner, EMBEDDED_USED);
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

bool plan_give_order(struct planner *planner)
{
    if (json_at(planner->status, "orderedAt"))
        return true;
    if (follows_set(planner) && !capture_embedded_order_is(planner->status, EMBEDDED_USED)) {
        if (planner_state(planner, planner_agent(planner), "running"))
            planner_note_time(planner, "agentReadyAt");
        json_t *start = json_at(planner->view->set, "status", "startAt");
        if (!start)
            return await_set(planner, "its agents");
        json_object_set(planner->status, "startAt", start);
    }
    planner_note_time(planner, "orderedAt");
    return true;
}
