#include "controller/controller.h"

#include "api/capture_set.h"
#include "api/node_facts.h"
#include "api/owners.h"
#include "api/resources.h"
#include "api/stretch.h"
#include "api/watch.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "controller/capture/entry.h"
#include "controller/capture/plan.h"
#include "controller/memory_room.h"
#include "controller/status.h"
#include "controller/stretch/reconcile.h"
#include "conversion/capture_context.h"

#include <sys/param.h>

/* How long the finalizer of an ended watch waits for the store, and that of a deleted one. */
#define CONTEXT_PATIENCE_MS HOUR_MS
#define DELETED_CONTEXT_PATIENCE_MS (30 * SECOND_MS)

static int find_pod(struct kube *kube, const json_t *capture, json_t **pod, struct error *err)
{
    const json_t *labels = json_at(capture, "metadata", "labels");
    const char *uid = status_of(capture).pod_uid ?: json_text_at(labels, LABEL_POD_UID);
    return resource_find(
        kube, &pod_resource, json_text_at(capture, "metadata", "namespace"),
        json_text_at(capture, "spec", "podName"),
        uid || !capture_is_watch(capture) ? uid : json_text_at(labels, LABEL_WATCH), pod, err);
}

static const char *capture_ahead(const json_t *capture, const json_t *of_same_pod)
{
    const char *agent = status_of(capture).agent.container;
    size_t index;
    json_t *other;
    json_array_foreach(of_same_pod, index, other) {
        struct status status = status_of(other);
        if (status_is_open(&status) && status.recording.accepted_ms &&
            json_true_at(other, "spec", "dump") == json_true_at(capture, "spec", "dump") &&
            capture_is_watch(other) == capture_is_watch(capture) &&
            text_equal(status.agent.container, agent) &&
            !json_equal(json_at(other, "metadata", "uid"), json_at(capture, "metadata", "uid")))
            return json_text_at(other, "metadata", "name");
    }
    return NULL;
}

static int find_node_facts(struct controller *controller, const json_t *capture, const json_t *pod,
                           json_t **facts, struct error *err)
{
    const char *node = json_text_at(pod, "spec", "nodeName");
    if (!controller->agent_settings.has_node_helper || text_is_empty(node) ||
        status_of(capture).stage >= STAGE_ORDERED)
        return 0;
    return node_facts_find(controller->kube, kube_namespace(controller->kube),
                           controller->config->name, node, facts, err);
}

static int find_set(struct kube *kube, const json_t *capture, json_t **set, struct error *err)
{
    AUTO_FREE char *key = status_of(capture).stage >= STAGE_ORDERED ? NULL : set_key_of(capture);
    return key ? resource_find_key(kube, &set_resource, key, set, err) : 0;
}

static int64_t last_heard_ms(struct controller *controller, const json_t *capture)
{
    /* Another replica tells through the status of the agents that it serves. */
    int64_t heard_ms = MAX(capture_cache_last_heard_ms(controller->cache, capture),
                           status_of(capture).recording.heard_ms);
    return MAX(heard_ms, atomic_load(&controller->leading_since_ms));
}

static struct capture_plan plan_within_memory(struct controller *controller,
                                              struct capture_view view)
{
    struct capture_plan plan = capture_plan(&view);
    if (!plan.asks_memory)
        return plan;
    status_free(&plan.status);
    json_auto_t *figures = memory_room_ask(controller, view.pod);
    view.memory = figures;
    return capture_plan(&view);
}

static struct capture_plan plan_within_budget(struct controller *controller, const char *key,
                                              struct capture_view view)
{
    struct budgets *budgets =
        capture_is_watch(view.capture) ? controller->watch_budgets : controller->budgets;
    struct capture_plan plan = plan_within_memory(controller, view);
    if (!plan.asks_budget) {
        budgets_stop_waiting(budgets, controller->captures, key);
        return plan;
    }
    AUTO_STATUS struct status first_draft = plan.status;
    json_auto_t *places = json_pack("{so}", key, budget_place(view.capture, &first_draft));
    struct budget_answer answer = budgets_take(budgets, places, controller->captures, key);
    view.budget = &answer;
    return plan_within_memory(controller, view);
}

static void free_plan(struct capture_plan *plan)
{
    status_free(&plan->status);
}

static int advance(struct controller *controller, const char *key, json_t **capture,
                   const json_t *pod, struct error *err)
{
    json_auto_t *set = NULL;
    json_auto_t *node = NULL;
    if (find_set(controller->kube, *capture, &set, err) < 0 ||
        find_node_facts(controller, *capture, pod, &node, err) < 0)
        return -1;
    const char *namespace_name = json_text_at(*capture, "metadata", "namespace");
    struct namespace_facts facts =
        namespaces_facts(controller->namespaces, namespace_name, controller->kube);
    AUTO_FREE char *owner_event = NULL;
    if (entry_find_owner_event(controller->kube, *capture, pod, &owner_event, err) < 0)
        return -1;
    json_auto_t *of_same_pod = capture_cache_of_pod(
        controller->cache, namespace_name, json_text_at(*capture, "spec", "podName"), NULL);
    struct capture_view view = {
        .capture = *capture,
        .pod = pod,
        .set = set,
        .facts = &facts,
        .settings = &controller->agent_settings,
        .node = node,
        .ahead = capture_ahead(*capture, of_same_pod),
        .owner_event = owner_event,
        .is_node_unreachable =
            nodes_is_unreachable(controller->nodes, status_of(*capture).target.node),
        .admits_better_agent = entry_admits_better_agent(controller, *capture, pod, &facts),
        .heard_ms = last_heard_ms(controller, *capture),
        .now_ms = clock_wall_ms(),
    };
    AUTO(free_plan) struct capture_plan plan = plan_within_budget(controller, key, view);
    if (owners_describe_target(controller->kube, pod, &plan.status, err) < 0)
        return -1;
    if ((plan.add_agent || plan.add_scout) &&
        entry_add_container(controller, &view, &plan, err) < 0)
        return -1;
    if (plan.wake_ms)
        work_queue_add_after(controller->captures, key, plan.wake_ms - view.now_ms);
    json_auto_t *status = status_to_json(&plan.status);
    return status_publish(controller, capture, status, pod, err);
}

int capture_reconcile(void *context, const char *key, struct error *err)
{
    struct controller *controller = context;
    json_auto_t *capture = NULL;
    if (resource_find_key(controller->kube, &capture_resource, key, &capture, err) < 0)
        return -1;
    if (!capture || capture_phase(capture) > PHASE_RECORDING) {
        struct budgets *all[] = { controller->budgets, controller->watch_budgets };
        for (size_t i = 0; i < ARRAY_LENGTH(all); i++) {
            budgets_stop_waiting(all[i], controller->captures, key);
            budgets_release(all[i], key);
        }
    }
    if (!capture || !capture_needs_work(capture))
        return 0;
    if (capture_phase(capture) == PHASE_CONVERTING) {
        work_queue_add(controller->conversions, key);
        return 0;
    }

    if (capture_is_watch(capture) && capture_phase(capture) == PHASE_SUCCEEDED) {
        work_queue_add(controller->ended_watches, key);
        return 0;
    }

    json_auto_t *pod = NULL;
    if (find_pod(controller->kube, capture, &pod, err) < 0)
        return -1;
    if (capture_has_ended(capture))
        return status_finish(controller->kube, capture, pod, err);
    if (status_hold(controller->kube, &capture, err) < 0)
        return -1;
    if (stretch_is_asked(capture))
        return stretch_advance(controller, key, &capture, err);
    return advance(controller, key, &capture, pod, err);
}

/* It has a queue of its own, so that a store that is down holds up no other Capture. */
int ended_watch_finish(void *context, const char *key, struct error *err)
{
    struct controller *controller = context;
    json_auto_t *watch = NULL;
    if (resource_find_key(controller->kube, &capture_resource, key, &watch, err) < 0)
        return -1;
    if (!watch || !capture_has_ended(watch) || !capture_has_finalizer(watch))
        return 0;
    struct status status = status_of(watch);
    int64_t since_ms = MAX(capture_ended_ms(watch), atomic_load(&controller->leading_since_ms));
    int64_t patience_ms = json_at(watch, "metadata", "deletionTimestamp")
                              ? DELETED_CONTEXT_PATIENCE_MS
                              : CONTEXT_PATIENCE_MS;
    if (clock_wall_ms() >= since_ms + patience_ms)
        log_warning("the store did not take how a watch ended", "capture", key);
    else if (capture_context_store_for_watch(controller->store, watch, &status, err) < 0)
        return -1;
    json_auto_t *pod = NULL;
    return find_pod(controller->kube, watch, &pod, err) < 0
               ? -1
               : status_finish(controller->kube, watch, pod, err);
}
