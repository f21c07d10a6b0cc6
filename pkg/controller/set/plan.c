#include "controller/set/plan.h"

#include "api/capture_set.h"
#include "api/duration.h"
#include "base/clock.h"
#include "base/text.h"
#include "controller/status.h"
#include "diagnose/finding.h"

#include <string.h>
#include <sys/param.h>

/* An agent that is slower than this, as with a pull that hangs, joins late. */
#define AGENT_PATIENCE_MS MINUTE_MS
/* For the start time to reach every agent. */
#define LEAD_MS SECOND_MS
#define LEAD_PER_MEMBER_MS 20
#define MAX_EMBEDDED_SPREAD_MS (2 * SECOND_MS)
/* For the pods of a job that has ended to get their Captures. */
#define STRAY_CAPTURES_MS (30 * SECOND_MS)
#define LONGEST_RECHECK_MS (15 * SECOND_MS)

struct set_planner {
    const struct set_view *view;
    const json_t *set;
    struct options options;
    struct set_plan plan;
    json_t *status;
    json_t *findings;
};

json_t *set_digest(const json_t *capture)
{
    const json_t *status = json_at(capture, "status");
    const json_t *target = json_at(status, "target");
    const json_t *error = json_find(json_at(status, "findings"), "severity", SEVERITY_ERROR);
    AUTO_FREE char *folder = json_at(status, "report") ? capture_folder(capture) : NULL;
    json_t *member = json_pack(
        "{sO sO sO ss sO* sO* sO* ss* sO*}", "namespace", json_at(capture, "metadata", "namespace"),
        "capture", json_at(capture, "metadata", "name"), "pod", json_at(capture, "spec", "podName"),
        "phase", phase_name(capture_phase(capture)), "node", json_at(target, "node"), "workload",
        json_at(target, "workload"), "rank", json_at(target, "rank"), "folder", folder, "finding",
        capture_phase(capture) == PHASE_FAILED ? json_at(error, "code") : NULL);
    /* The others do not wait for one whose agent is busy. */
    bool ordered = json_at(status, "orderedAt") || status_kept(status, "CaptureQueued");
    return json_pack("{so so sb sb sb sb sb sb sb sI sI}", "member", member, "place",
                     budget_place(capture, status), "open",
                     capture_phase(capture) <= PHASE_RECORDING, "ready",
                     json_at(status, "readyAt") || json_at(status, "admittedAt"), "armed",
                     ordered || json_at(status, "agentReadyAt"), "started",
                     json_at(status, "recording", "startedAt") != NULL, "stopping",
                     json_at(status, "stopRequestedAt") != NULL, "embedded",
                     capture_embedded_order_is(status, EMBEDDED_UNDECIDED) ||
                         capture_embedded_order_is(status, EMBEDDED_USED),
                     "alone", capture_embedded_order_is(status, EMBEDDED_USED), "targetStartMs",
                     (json_int_t)json_time_at(target, "startedAt"), "createdMs",
                     (json_int_t)json_time_at(capture, "metadata", "creationTimestamp"));
}

char *set_member_key(const json_t *member)
{
    return xasprintf("%s/%s", json_text_at(member, "namespace"), json_text_at(member, "capture"));
}

static const json_t *digest_of(const struct set_planner *planner, const json_t *member)
{
    AUTO_FREE char *key = set_member_key(member);
    return json_at(planner->view->captures, key);
}

static bool wake_at(struct set_planner *planner, int64_t time_ms)
{
    if (!planner->plan.wake_ms || time_ms < planner->plan.wake_ms)
        planner->plan.wake_ms = time_ms;
    return false;
}

static void set_time(struct set_planner *planner, const char *field, int64_t time_ms)
{
    json_object_set_new(planner->status, field, json_string(clock_format(time_ms, 3).text));
}

static bool enter(struct set_planner *planner, enum phase phase)
{
    if (phase == PHASE_CONVERTING)
        set_time(planner, "convertingSince", planner->view->now_ms);
    status_set_phase(planner->status, phase, planner->view->now_ms);
    return false;
}

static bool is_deleted(const struct set_planner *planner)
{
    return json_at(planner->set, "metadata", "deletionTimestamp");
}

/* The Captures that the pods brought, without those of pods that have been replaced. A job that
 * is over may have deleted its pods. */
static json_t *annotated_members(const struct set_planner *planner, size_t *unready)
{
    const struct pod_choice *choice = planner->view->choice;
    json_auto_t *newest = json_object(); /* by pod, as a StatefulSet uses a name again */
    size_t index;
    json_t *item;
    json_array_foreach(choice->picks, index, item)
        json_object_set(newest, strchr(json_string_value(item), '/') + 1, json_null());
    const char *key;
    json_object_foreach((json_t *)planner->view->captures, key, item) {
        const char *pod = json_text_at(item, "member", "pod");
        if ((json_at(newest, pod) || choice->owner_missing || choice->owner_ended) &&
            json_integer_at(item, "createdMs") + json_true_at(item, "open") >
                json_integer_at(newest, pod, "createdMs"))
            json_object_set(newest, pod, item);
    }

    json_t *members = json_array();
    json_object_foreach(newest, key, item) {
        if (json_is_null(item))
            continue;
        if (json_array_size(members) < MAX_SET_PODS)
            json_array_append_new(members, json_deep_copy(json_at(item, "member")));
        *unready += json_true_at(item, "open") && !json_true_at(item, "ready");
    }
    return members;
}

static json_t *chosen_members(const struct set_planner *planner)
{
    json_t *members = json_array();
    size_t index;
    json_t *pick;
    json_array_foreach(planner->view->choice->picks, index, pick) {
        const char *key = json_string_value(pick);
        const char *pod = strchr(key, '/') + 1;
        AUTO_FREE char *seed =
            xasprintf("%s/%s", json_text_at(planner->set, "metadata", "uid"), key);
        AUTO_FREE char *name = capture_name_from(pod, seed);
        json_array_append_new(members, json_pack("{ss% ss ss ss}", "namespace", key,
                                                 (size_t)(pod - key - 1), "capture", name, "pod",
                                                 pod, "phase", phase_name(PHASE_PENDING)));
    }
    return members;
}

/* A queue may hold a job for days, so only time with a pod on a node counts. */
static bool has_waited_enough(struct set_planner *planner)
{
    const struct pod_choice *choice = planner->view->choice;
    int64_t now_ms = planner->view->now_ms;
    bool none_will_come =
        set_is_from_annotations(planner->set) ? choice->owner_missing : choice->owner_ended;
    if (is_deleted(planner) || !set_starts_together(planner->set) || none_will_come)
        return true;
    int64_t patience_ms = planner->options.timeout_ms;
    if (choice->owner_ended)
        patience_ms = MIN(patience_ms, STRAY_CAPTURES_MS);
    bool queued =
        choice->suspended || (choice->expected && choice->unscheduled && !choice->owner_ended &&
                              !json_at(planner->set, "spec", "template", "timeout"));
    if (queued)
        json_object_del(planner->status, "waitingSince");
    else if (!json_at(planner->status, "waitingSince"))
        set_time(planner, "waitingSince", now_ms);
    if (!queued && now_ms >= json_time_at(planner->status, "waitingSince") + patience_ms)
        return true;
    int64_t age_ms = now_ms - json_time_at(planner->set, "metadata", "creationTimestamp");
    return wake_at(planner, now_ms + MIN(SECOND_MS + age_ms / 20, LONGEST_RECHECK_MS));
}

static bool settle(struct set_planner *planner, json_t *members, size_t missing)
{
    const struct pod_choice *choice = planner->view->choice;
    const json_t *spec = json_at(planner->set, "spec");
    if (is_deleted(planner) &&
        (!json_array_size(members) || !set_is_from_annotations(planner->set))) {
        findings_add(planner->findings, "CaptureCancelled", "it was deleted before it began");
        return enter(planner, PHASE_FAILED);
    }
    if (choice->busy || choice->full)
        status_keep(planner->status,
                    findings_add(planner->findings, "PodsSkipped",
                                 "of the pods selected, %zu are being recorded by another Capture, "
                                 "and %zu have too little memory left for an agent",
                                 choice->busy, choice->full));
    if (!json_array_size(members) || (missing && json_at(spec, "minPods"))) {
        if (choice->owner_missing)
            findings_add(planner->findings, "TooFewPods", "spec.workloadRef: there is no %s %s",
                         json_text_at(spec, "workloadRef", "kind"),
                         json_text_at(spec, "workloadRef", "name"));
        else if (choice->owner_ended)
            findings_add(planner->findings, "TooFewPods", "spec.workloadRef: %s %s has ended",
                         json_text_at(spec, "workloadRef", "kind"),
                         json_text_at(spec, "workloadRef", "name"));
        else
            findings_add(planner->findings, "TooFewPods",
                         "%zu pods can be profiled now, and %zu are needed. Of those selected, %zu "
                         "have ended or opted out, and %zu are too young, not running or not fit",
                         json_array_size(members), json_array_size(members) + MAX(missing, 1),
                         choice->settled,
                         choice->matching - MIN(choice->matching, choice->eligible));
        return enter(planner, PHASE_FAILED);
    }
    json_object_set(planner->status, "members", members);
    json_object_del(planner->status, "waitingSince");
    json_object_set_new(planner->status, "missingPods", json_integer((json_int_t)missing));
    if (set_is_scheduled(planner->set))
        json_object_set_new(planner->status, "cursor", json_string(choice->cursor));
    set_time(planner, "gatheredAt", planner->view->now_ms);
    return set_is_from_annotations(planner->set);
}

static bool gather(struct set_planner *planner)
{
    if (json_at(planner->status, "members"))
        return true;
    const struct pod_choice *choice = planner->view->choice;
    const json_t *spec = json_at(planner->set, "spec");
    size_t unready = 0;
    json_auto_t *members = set_is_from_annotations(planner->set)
                               ? annotated_members(planner, &unready)
                               : chosen_members(planner);
    size_t whole = MAX(choice->expected - MIN(choice->expected, choice->settled), 1);
    size_t wanted = pod_quota(json_at(spec, "minPods"), MAX(choice->matching, choice->expected),
                              MIN(whole, pod_quota(json_at(spec, "maxPods"), whole, whole)));
    size_t found = choice->owner_ended ? json_array_size(members) : choice->eligible;
    size_t present = found - MIN(found, unready);
    size_t missing = MAX(wanted - MIN(wanted, present), unready);
    if ((missing == 0 && json_array_size(members) && !choice->suspended) ||
        has_waited_enough(planner))
        return settle(planner, members, choice->owner_missing ? 0 : missing);
    findings_add(planner->findings, "WaitingForPods", "%s",
                 choice->suspended ? "the workload is suspended" : "not all of its pods run yet");
    return false;
}

/* A member whose Capture was deleted keeps what was last known of it. */
static bool refresh_members(struct set_planner *planner)
{
    json_t *members = json_at(planner->status, "members");
    int counts[PHASE_FAILED + 1] = { 0 };
    bool started = false;
    for (size_t i = 0; i < json_array_size(members); i++) {
        const json_t *digest = digest_of(planner, json_array_get(members, i));
        if (digest)
            json_array_set_new(members, i, json_deep_copy(json_at(digest, "member")));
        json_t *member = json_array_get(members, i);
        if (!digest && phase_named(json_text_at(member, "phase")) < PHASE_SUCCEEDED)
            json_object_update_new(member, json_pack("{ss ss}", "phase", phase_name(PHASE_FAILED),
                                                     "finding", "CaptureCancelled"));
        counts[phase_named(json_text_at(member, "phase"))]++;
        started = started || json_true_at(digest, "started");
    }
    json_object_update_new(
        planner->status,
        json_pack("{si si si si}", "pods", (int)json_array_size(members), "active",
                  counts[PHASE_PENDING] + counts[PHASE_RECORDING] + counts[PHASE_CONVERTING],
                  "succeeded", counts[PHASE_SUCCEEDED], "failed", counts[PHASE_FAILED]));
    if (started)
        enter(planner, PHASE_RECORDING);
    return true;
}

static bool conclude_if_over(struct set_planner *planner)
{
    int64_t missing = json_integer_at(planner->status, "missingPods");
    int64_t failed = json_integer_at(planner->status, "failed");
    if (missing)
        findings_add(planner->findings, "PodsMissing",
                     "it went on without %lld of the workload's pods", (long long)missing);
    if (json_integer_at(planner->status, "active"))
        return true;

    const json_t *example = json_find(json_at(planner->status, "members"), "phase", "Failed");
    const char *code = json_text_at(example, "finding");
    bool any = json_integer_at(planner->status, "succeeded");
    if (failed)
        findings_add(planner->findings, any ? "PodsFailed" : "AllPodsFailed",
                     "%lld of %lld pods gave no profile; %s has the finding %s in Capture %s",
                     (long long)failed, (long long)json_integer_at(planner->status, "pods"),
                     json_text_at(example, "pod"), code ? code : "none",
                     json_text_at(example, "capture"));
    json_object_set_new(planner->status, "partial", json_boolean(any && (failed || missing)));
    return enter(planner, any ? PHASE_CONVERTING : PHASE_FAILED);
}

/* Sidecars whose workloads started at nearly one time are together already, and a short job would
 * be over before a new start. So would one of whose pods has ended, or gone ahead, by now. */
static bool embedded_orders_will_do(const struct set_planner *planner)
{
    int64_t first_ms = INT64_MAX;
    int64_t last_ms = 0;
    bool has_gone_ahead = false;
    size_t index;
    json_t *member;
    json_array_foreach(json_at(planner->status, "members"), index, member) {
        const json_t *digest = digest_of(planner, member);
        int64_t start_ms = json_integer_at(digest, "targetStartMs");
        if (json_true_at(digest, "open") && !json_true_at(digest, "embedded"))
            return false;
        has_gone_ahead = has_gone_ahead || json_true_at(digest, "alone");
        first_ms = start_ms ? MIN(first_ms, start_ms) : first_ms;
        last_ms = MAX(last_ms, start_ms);
    }
    int64_t duration_ms = planner->options.duration_ms;
    return has_gone_ahead ||
           last_ms - MIN(first_ms, last_ms) <=
               (duration_ms == DURATION_UNTIL_EXIT ? MAX_EMBEDDED_SPREAD_MS
                                                   : MIN(duration_ms / 10, MAX_EMBEDDED_SPREAD_MS));
}

static int64_t due_ms(const struct set_planner *planner)
{
    return json_time_at(planner->status, "gatheredAt") + planner->options.delay_ms;
}

static json_t *places_for_members(const struct set_planner *planner)
{
    json_t *places = json_object();
    size_t index;
    json_t *member;
    json_array_foreach(json_at(planner->status, "members"), index, member) {
        AUTO_FREE char *key = set_member_key(member);
        const json_t *digest = digest_of(planner, member);
        if (!json_true_at(digest, "open"))
            continue;
        json_object_set_new(places, key, json_copy(json_at(digest, "place")));
        json_object_set(json_at(places, key), PLACE_OPTIONAL, json_true());
    }
    return places;
}

static bool all_open_members_are(const struct set_planner *planner, const char *state)
{
    size_t index;
    json_t *member;
    json_array_foreach(json_at(planner->status, "members"), index, member) {
        const json_t *digest = digest_of(planner, member);
        if (json_true_at(digest, "open") && !json_true_at(digest, state))
            return false;
    }
    return true;
}

static bool await_members(struct set_planner *planner, const char *state, int64_t since_ms)
{
    return all_open_members_are(planner, state) ||
           planner->view->now_ms >= since_ms + AGENT_PATIENCE_MS ||
           wake_at(planner, since_ms + AGENT_PATIENCE_MS);
}

static bool take_budget(struct set_planner *planner)
{
    planner->plan.stop_members = is_deleted(planner);
    if (is_deleted(planner) || !set_starts_together(planner->set))
        return false;
    if (json_at(planner->status, "admittedAt"))
        return true;
    int64_t now_ms = planner->view->now_ms;
    bool embedded =
        planner->options.delay_ms <= AGENT_HEAD_START_MS && embedded_orders_will_do(planner);
    if (!await_members(planner, "ready", json_time_at(planner->status, "gatheredAt")))
        return false;
    if (!embedded && now_ms < due_ms(planner) - AGENT_HEAD_START_MS)
        return wake_at(planner, due_ms(planner) - AGENT_HEAD_START_MS);

    const struct budget_answer *answer = planner->view->budget;
    if (!answer) {
        planner->plan.places = places_for_members(planner);
        return false;
    }
    if (answer->granted) {
        set_time(planner, "admittedAt", now_ms);
        json_object_set_new(planner->status, "usesEmbeddedOrders", json_boolean(embedded));
        return true;
    }
    int64_t last_ms = due_ms(planner) + planner->options.timeout_ms;
    if (!answer->hopeless && now_ms < last_ms) {
        status_keep(planner->status,
                    findings_add(planner->findings, "BudgetExceeded", "%s", answer->reason));
        return wake_at(planner, last_ms);
    }
    findings_add(planner->findings, answer->hopeless ? "BudgetTooSmall" : "CaptureTimedOut", "%s",
                 answer->reason);
    planner->plan.stop_members = true;
    return enter(planner, PHASE_FAILED);
}

static bool name_start(struct set_planner *planner)
{
    if (json_at(planner->status, "startAt") ||
        !await_members(planner, "armed", json_time_at(planner->status, "admittedAt")))
        return false;
    int64_t lead_ms = LEAD_MS + LEAD_PER_MEMBER_MS * json_integer_at(planner->status, "pods");
    set_time(planner, "startAt", MAX(due_ms(planner), planner->view->now_ms + lead_ms));
    return false;
}

static bool read_template(struct set_planner *planner)
{
    const json_t *spec = json_at(planner->set, "spec");
    const json_t *name = json_at(spec, "workloadRef", "name");
    if (set_is_scheduled(planner->set))
        name = json_at(planner->set, "metadata", "labels", LABEL_SCHEDULE);
    json_object_set_new(
        planner->status, "target",
        json_pack("{sO}", "workload", name ? name : json_at(planner->set, "metadata", "name")));
    struct error err;
    if (options_from_spec(json_at(spec, "template"), &planner->options, &err) == 0)
        return true;
    findings_add(planner->findings, "InvalidOption", "spec.template: %s", err.message);
    return enter(planner, PHASE_FAILED);
}

struct set_plan set_plan(const struct set_view *view)
{
    static bool (*const steps[])(struct set_planner *) = {
        read_template, gather, refresh_members, conclude_if_over, take_budget, name_start,
    };
    json_t *status = status_draft(view->set);
    struct set_planner planner = {
        .view = view,
        .set = view->set,
        .plan.status = status,
        .status = status,
        .findings = json_at(status, "findings"),
    };
    for (size_t i = 0; i < ARRAY_LENGTH(steps) && steps[i](&planner); i++)
        continue;
    status_recall_kept(status);
    return planner.plan;
}
