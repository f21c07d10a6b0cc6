#include "controller/capture/planner.h"

#include "admission/privilege.h"
#include "api/agent_status.h"
#include "api/capture.h"
#include "api/nsys_pod.h"
#include "api/pod.h"
#include "api/protocol.h"
#include "base/text.h"
#include "diagnose/finding.h"

#include <inttypes.h>

/* Nothing tells the controller when a node's facts change. */
#define NODE_RECHECK_MS 500
#define NODE_PATIENCE_MS (30 * SECOND_MS)

static json_t *recorded(const struct planner *planner)
{
    return json_at(planner->status, "privilege");
}

/* Of the agent that will serve. `*adds_agent` says whether it is yet to be added. */
static json_t *best_privilege(const struct planner *planner, bool *adds_agent)
{
    const struct capture_view *view = planner->view;
    const char *agent = planner_agent(planner) ?: planner_serving_agent(planner);
    /* Whichever agent serves nsys reads the sidecar's files, as its user. */
    if (nsys_records_capture(view->capture)) {
        *adds_agent = !agent;
        return privilege_of_agent(pod_container_spec(planner->pod, AGENT_SIDECAR_NAME));
    }
    const char *level = privilege_choose_below(json_text_at(planner->status, "refusedLevel"),
                                               view->facts, view->settings, view->node)
                            ?: PRIVILEGE_NONE;
    json_auto_t *best =
        privilege_new(level, planner->pod, planner_target(planner), view->facts, view->settings);
    json_auto_t *present =
        agent ? privilege_of_agent(pod_container_spec(planner->pod, agent)) : NULL;
    /* The helper may have been installed since, or a label, a policy or the chart changed. */
    const char *present_level = json_text_at(present, "level");
    bool is_outdone = (privilege_exceeds(PRIVILEGE_SECCOMP_PROFILE, present_level) &&
                       privilege_exceeds(level, present_level)) ||
                      (json_at(best, "unconfined") && !json_at(present, "unconfined"));
    *adds_agent = !present || (is_outdone && !planner_agent(planner));
    if (!*adds_agent)
        return TAKE(present);
    if (text_equal(level, PRIVILEGE_SECCOMP_PROFILE))
        json_object_set(best, "seccompProfile", json_at(view->node, NODE_FACT_PROFILE));
    return TAKE(best);
}

bool plan_note_limits(struct planner *planner)
{
    const struct capture_view *view = planner->view;
    const char *obstacle = json_text_at(recorded(planner), NODE_FACT_OBSTACLE);
    if (obstacle)
        findings_add(planner->findings, "ParanoidNotLowered", "%s", obstacle);

    bool adds_agent = false;
    bool is_known = planner->pod && (!view->settings->has_node_helper ||
                                     json_at(planner->status, "target", "node"));
    json_auto_t *privilege = recorded(planner) ? json_incref(recorded(planner))
                             : is_known        ? best_privilege(planner, &adds_agent)
                                               : NULL;
    if (!text_equal(json_text_at(privilege, "level"), PRIVILEGE_NONE) ||
        !policy_forbids_capabilities(view->facts) || planner->options.profiler == PROFILER_NSYS)
        return true;
    json_t *finding = findings_add(
        planner->findings, "PodSecurityLimited",
        "namespace %s enforces the %s Pod Security level, which forbids PERFMON and SYS_PTRACE, "
        "and %s, so an agent may do only what the container runtime allows by default",
        view->facts->name, view->facts->pod_security,
        view->settings->has_node_helper ? "no node helper is ready on the pod's node"
                                        : "the node helper is not installed");
    json_object_set_new(finding, "severity", json_string(SEVERITY_WARNING));
    return true;
}

/* Older runtimes do not report the user that an image names, so a container goes to look. */
static bool await_scout(struct planner *planner)
{
    const char *scout =
        json_text_at(privilege_scout(planner->pod, planner_target(planner)), "name");
    const json_t *exit = planner_state(planner, scout, "terminated");
    if (!scout || (exit && json_time_at(exit, "finishedAt") < planner_created_ms(planner))) {
        planner->plan.add_scout = true;
        return false;
    }
    AUTO_FREE char *failure = agent_start_failure(planner->pod, scout);
    if (!failure && !exit)
        return planner_await(planner, "the container that finds the target's user");
    const char *last_words = json_text_at(exit, "message");
    if (failure)
        findings_add(planner->findings,
                     agent_failure_is_image(failure) ? "AgentImageUnavailable" : "AgentCannotStart",
                     "%s", failure);
    else
        findings_add(planner->findings, "TargetUserUnknown", "%s could not tell: %.500s", scout,
                     last_words ? last_words : "it left no message");
    return planner_conclude(planner, false);
}

bool plan_choose_privilege(struct planner *planner)
{
    const struct capture_view *view = planner->view;
    if (recorded(planner) || !planner->pod || json_at(planner->status, "orderedAt"))
        return true;
    bool adds_agent = false;
    json_auto_t *privilege = best_privilege(planner, &adds_agent);
    const char *level = json_text_at(privilege, "level");
    if (adds_agent && !planner_state(planner, planner_target(planner), "running"))
        return true;
    if (adds_agent && privilege_needs_user(level) && !json_at(privilege, "user")) {
        json_t *user = privilege_target_user(planner->pod, planner_target(planner));
        if (!user)
            return await_scout(planner);
        json_object_update_new(privilege, user);
    }
    planner->needs_new_agent = adds_agent;

    int64_t paranoid = 0;
    if (!json_true_at(view->capture, "spec", "dump") &&
        privilege_asks_paranoid(level, &planner->options, view->facts->name, view->node, &paranoid))
        json_object_set_new(privilege, "paranoid", json_integer(paranoid));
    if (*view->facts->pod_security)
        json_object_set_new(privilege, "podSecurity", json_string(view->facts->pod_security));
    json_object_set(planner->status, "privilege", privilege);
    return true;
}

static bool is_served(const struct planner *planner)
{
    size_t index;
    json_t *uid;
    json_array_foreach(json_at(planner->view->node, NODE_FACT_HELD_FOR), index, uid)
        if (json_equal(uid, json_at(planner->view->capture, "metadata", "uid")))
            return true;
    return false;
}

bool plan_await_node(struct planner *planner)
{
    json_t *privilege = recorded(planner);
    /* A sidecar has its embedded order already, and does the waiting itself. */
    if (!json_at(privilege, "paranoid") || json_at(planner->status, "orderedAt") ||
        capture_embedded_order_is(planner->status, EMBEDDED_USED) ||
        json_at(privilege, NODE_FACT_OBSTACLE) || is_served(planner))
        return true;
    const char *obstacle = json_text_at(planner->view->node, NODE_FACT_OBSTACLE);
    int64_t asked_ms = planner_note_time(planner, "nodeAskedAt");
    if (obstacle || planner_is_past(planner, asked_ms + NODE_PATIENCE_MS)) {
        json_object_set_new(privilege, NODE_FACT_OBSTACLE,
                            json_text(obstacle ? obstacle : "the node's helper did not answer"));
        return plan_note_limits(planner);
    }
    findings_add(planner->findings, "WaitingForNode",
                 "the node's helper is to lower kernel.perf_event_paranoid to %" PRId64,
                 json_integer_at(privilege, "paranoid"));
    return planner_is_past(planner, planner->view->now_ms + NODE_RECHECK_MS);
}
