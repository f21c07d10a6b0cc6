#include "controller/controller.h"

#include "api/capture_set.h"
#include "api/resources.h"
#include "api/selector.h"
#include "api/stretch.h"
#include "base/clock.h"
#include "base/text.h"
#include "controller/events.h"
#include "controller/set/plan.h"
#include "controller/status.h"
#include "controller/stretch/reconcile.h"
#include "diagnose/finding.h"

static void note_capture(void *captures, json_t *capture)
{
    members_add(captures, capture);
}

static int list_captures(struct kube *kube, const json_t *set, struct member_state **captures,
                         struct error *err)
{
    const char *namespace_name = json_text_at(set, "metadata", "namespace");
    AUTO_BUFFER struct buffer labels = { 0 };
    selector_append_label(&labels, LABEL_SET, json_text_at(set, "metadata", "name"));
    selector_append_label(&labels, LABEL_SET_NAMESPACE, namespace_name);
    bool everywhere = json_at(set, "spec", "namespaceSelector") && !set_is_from_annotations(set);
    struct resource_query query = { &capture_resource, everywhere ? NULL : namespace_name,
                                    labels.data };
    return resource_list(kube, &query, note_capture, captures, err);
}

static int choose_pods(struct controller *controller, const json_t *set, struct pod_choice *choice,
                       struct error *err)
{
    json_auto_t *schedule = NULL;
    if (resource_find_schedule(controller->kube, set, &schedule, err) < 0)
        return -1;
    return pod_choice_make(controller, set, json_at(set, "spec"),
                           json_text_at(schedule, "status", "cursor"), choice, err);
}

static json_t *capture_for(const json_t *set, struct set_member member)
{
    const json_t *template = json_at(set, "spec", "template");
    json_t *spec = template ? json_deep_copy(template) : json_object();
    json_object_set_new(spec, "podName", json_string(member.pod));
    json_object_del(spec, "start");
    if (!json_at(spec, "profile"))
        json_object_set_new(
            spec, "profile",
            json_string(profiler_name(set_is_dump(set) ? PROFILER_OF_DUMPS : PROFILER_DEFAULT)));
    json_t *capture = capture_object_new(CAPTURE_KIND, member.namespace_name, member.capture, spec);
    set_label_member(set, capture);
    /* An owner cannot be in another namespace. Those members are pruned by their age. */
    if (text_equal(member.namespace_name, json_text_at(set, "metadata", "namespace")))
        json_object_set_new(json_at(capture, "metadata"), "ownerReferences", owner_references(set));
    return capture;
}

/* One that is refused, as in a namespace that is being deleted, counts as failed. */
static int create_members(struct controller *controller, json_t **set, struct error *err)
{
    struct status status = status_of(*set);
    if (status.stage < STAGE_GATHERED || set_is_from_annotations(*set) || status.members_created)
        return 0;
    size_t index;
    json_t *member;
    json_array_foreach(status.members, index, member) {
        json_auto_t *capture = capture_for(*set, set_member_of(member));
        if (resource_create(controller->kube, capture, err) == 0)
            continue;
        if (!error_is_refusal(err) && err->kind != ERROR_NOT_FOUND)
            return -1;
        event_post(controller->kube, *set, true, "CaptureNotCreated", err->message);
    }
    status.members_created = true;
    return status_save(controller, set, &status, err);
}

static int stop_members(struct kube *kube, const json_t *members,
                        const struct member_state *captures, struct error *err)
{
    json_auto_t *patch = status_patch(&(struct status){ .stop_requested_ms = clock_wall_ms() });
    size_t index;
    json_t *entry;
    json_array_foreach(members, index, entry) {
        const struct member_state *state = members_find(captures, entry);
        if (!member_is_open(state) || state->is_stopping)
            continue;
        struct set_member member = set_member_of(entry);
        AUTO_FREE char *path =
            kube_path(&capture_resource, member.namespace_name, member.capture, "status");
        if (kube_patch(kube, path, KUBE_MERGE_PATCH, patch, NULL, err) < 0 &&
            err->kind != ERROR_NOT_FOUND)
            return -1;
    }
    return 0;
}

static struct set_plan plan_within_budget(struct controller *controller, const char *key,
                                          struct set_view view)
{
    struct set_plan plan = set_plan(&view);
    json_auto_t *places = plan.places;
    if (!places) {
        budgets_stop_waiting(controller->budgets, controller->sets, key);
        return plan;
    }
    status_free(&plan.status);
    struct budget_answer answer = budgets_take(controller->budgets, places, controller->sets, key);
    view.budget = &answer;
    return set_plan(&view);
}

/* Whether members that wait for the set have something new to read in its status. */
static bool concerns_members(const struct status *before, const struct status *after)
{
    return before->stage != after->stage || before->phase != after->phase ||
           !json_equal(before->findings, after->findings);
}

static int refuse_spec(struct controller *controller, json_t **set, struct error *err)
{
    AUTO_STATUS struct status status = status_draft(*set);
    findings_add(status.findings, "InvalidOption", "%s", err->message);
    status_end(&status, STAGE_FAILED, clock_wall_ms());
    return status_save(controller, set, &status, err);
}

static int advance(struct controller *controller, const char *key, json_t **set, struct error *err)
{
    /* Pods before Captures: a pod is marked as handled only once its Capture is there. */
    AUTO_CHOICE struct pod_choice choice = { 0 };
    if (status_of(*set).stage == STAGE_NEW && choose_pods(controller, *set, &choice, err) < 0)
        return err->kind == ERROR_INVALID ? refuse_spec(controller, set, err) : -1;
    AUTO_MEMBERS struct member_state *captures = NULL;
    if (create_members(controller, set, err) < 0 ||
        list_captures(controller->kube, *set, &captures, err) < 0)
        return -1;

    struct set_view view = { *set, captures, &choice, .now_ms = clock_wall_ms() };
    struct set_plan plan = plan_within_budget(controller, key, view);
    AUTO_STATUS struct status status = plan.status;
    if (plan.wake_ms)
        work_queue_add_after(controller->sets, key, plan.wake_ms - view.now_ms);
    struct status before = status_of(*set);
    bool nudge = concerns_members(&before, &status);
    json_auto_t *json = status_to_json(&status);
    if ((plan.stop_members && stop_members(controller->kube, status.members, captures, err) < 0) ||
        status_publish(controller, set, json, NULL, err) < 0)
        return -1;

    for (const struct member_state *each = captures; nudge && each; each = each->hh.next)
        work_queue_add(controller->captures, each->key);
    return 0;
}

int set_reconcile(void *context, const char *key, struct error *err)
{
    struct controller *controller = context;
    json_auto_t *set = NULL;
    if (resource_find_key(controller->kube, &set_resource, key, &set, err) < 0)
        return -1;
    if (!set || capture_phase(set) > PHASE_RECORDING)
        budgets_stop_waiting(controller->budgets, controller->sets, key);
    if (!set || !capture_needs_work(set))
        return 0;
    if (capture_has_ended(set))
        return status_finish(controller->kube, set, NULL, err);
    if (capture_phase(set) == PHASE_CONVERTING) {
        work_queue_add(controller->merges, key);
        return 0;
    }
    if (status_hold(controller->kube, &set, err) < 0)
        return -1;
    if (stretch_is_asked(set) && status_of(set).stage == STAGE_NEW)
        return stretch_advance(controller, key, &set, err);
    return advance(controller, key, &set, err);
}
