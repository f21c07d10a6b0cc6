#include "controller/schedule/plan.h"

#include "api/capture_set.h"
#include "api/cron.h"
#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "diagnose/finding.h"

#include <inttypes.h>
#include <sys/param.h>

#define MAX_STEPS 1000
/* Each report knows the runs before it. More are for when it does not, or is gone. */
#define MAX_RECENT_FOLDERS 5

json_t *schedule_set_spec(const json_t *schedule)
{
    json_t *spec = json_deep_copy(json_at(schedule, "spec", "template"));
    if (json_at(schedule, "spec", "namespaceSelector"))
        json_object_set(spec, "namespaceSelector", json_at(schedule, "spec", "namespaceSelector"));
    if (!json_at(spec, "selector") && !json_at(spec, "workloadRef"))
        json_object_set_new(spec, "selector", json_object());
    return spec;
}

static int64_t limit_of(const json_t *schedule, const char *field, int64_t fallback)
{
    return json_at(schedule, "spec", field) ? json_integer_at(schedule, "spec", field) : fallback;
}

static void note_folder(json_t *folders, const char *folder)
{
    for (size_t i = 0; i < json_array_size(folders); i++)
        if (text_equal(json_string_value(json_array_get(folders, i)), folder))
            return;
    if (folder && json_array_size(folders) < MAX_RECENT_FOLDERS)
        json_array_append_new(folders, json_string(folder));
}

/* Its status must hold what the next run needs before history limits take the sets away. */
static void review_sets(const json_t *schedule, const json_t *sets, struct schedule_plan *plan)
{
    int64_t room[] = { limit_of(schedule, "successfulHistoryLimit", 3),
                       limit_of(schedule, "failedHistoryLimit", 1) };
    json_t *active = json_array();
    json_t *newest = json_object();
    json_auto_t *folders = json_array();
    for (size_t i = json_array_size(sets); i-- > 0;) {
        json_t *set = json_array_get(sets, i);
        struct status status = status_of(set);
        struct condition ending = status_ending(&status);
        struct time_text ended = clock_format(ending.since_ms, 0);
        bool succeeded = status.stage == STAGE_SUCCEEDED;
        AUTO_FREE char *folder = succeeded ? capture_folder(set) : NULL;
        json_auto_t *facts =
            json_pack("{ss* ss* ss* ss*}", "cursor", status.cursor, "lastSuccessfulTime",
                      succeeded ? ended.text : NULL, "lastReport", succeeded ? status.report : NULL,
                      "lastFolder", folder);
        json_object_update_missing(newest, facts);
        note_folder(folders, folder);

        if (!capture_has_ended(set))
            json_array_insert(active, 0, json_at(set, "metadata", "name"));
        else if (room[!succeeded]-- <= 0)
            json_array_append(plan->to_delete, set);
        if (i + 1 == json_array_size(sets) && capture_phase(set) == PHASE_FAILED)
            findings_add(json_at(plan->status, "findings"), "RunFailed", "CaptureSet %s: %s: %s",
                         json_text_at(set, "metadata", "name"), ending.reason, ending.message);
    }
    note_folder(folders, json_text_at(plan->status, "lastFolder"));
    for (size_t i = 0; i < MAX_RECENT_FOLDERS; i++)
        note_folder(folders,
                    json_string_value(json_array_get(json_at(plan->status, "recentFolders"), i)));
    if (json_array_size(folders) > 0)
        json_object_set(plan->status, "recentFolders", folders);
    json_object_update_new(plan->status, newest);
    json_object_set_new(plan->status, "active", active);
}

/* The last time in (after_ms, now_ms], or 0. After a long pause only its end is looked through. */
static int64_t latest_due_ms(const struct cron *cron, int64_t after_ms, int64_t now_ms)
{
    int64_t due_ms = 0;
    for (unsigned steps = 1;; steps++) {
        int64_t next_ms = cron_next_ms(cron, after_ms);
        if (!next_ms || next_ms > now_ms)
            return due_ms;
        due_ms = after_ms = next_ms;
        int64_t halfway_ms = after_ms + (now_ms - after_ms) / 2;
        int64_t beyond_ms = steps > MAX_STEPS ? cron_next_ms(cron, halfway_ms) : 0;
        if (beyond_ms && beyond_ms <= now_ms)
            after_ms = halfway_ms;
    }
}

static json_t *set_for(const json_t *schedule, int64_t due_ms)
{
    json_t *schedule_name = json_at(schedule, "metadata", "name");
    AUTO_FREE char *name =
        xasprintf("%s-%" PRId64, json_string_value(schedule_name), due_ms / SECOND_MS);
    json_t *set = capture_object_new(SET_KIND, json_text_at(schedule, "metadata", "namespace"),
                                     name, schedule_set_spec(schedule));
    json_object_set(json_at(set, "metadata", "labels"), LABEL_SCHEDULE, schedule_name);
    json_object_set_new(json_at(set, "metadata"), "ownerReferences", owner_references(schedule));
    return set;
}

/* Returns whether the run may start beside, or in place of, those that are active. */
static bool make_room(const json_t *schedule, const json_t *sets, const json_t *run,
                      struct schedule_plan *plan)
{
    const char *policy = json_text_at(schedule, "spec", "concurrencyPolicy");
    size_t index;
    json_t *set;
    json_array_foreach(sets, index, set) {
        const char *name = json_text_at(set, "metadata", "name");
        if (capture_has_ended(set) || text_equal(name, json_text_at(run, "metadata", "name")))
            continue;
        if (text_equal(policy, "Replace"))
            json_array_append(plan->to_delete, set);
        if (text_equal(policy, "Forbid")) {
            findings_add(json_at(plan->status, "findings"), "RunSkipped",
                         "a run is due, and CaptureSet %s has not ended", name);
            return false;
        }
    }
    return true;
}

static void start_if_due(const json_t *schedule, const json_t *sets, const struct cron *cron,
                         int64_t now_ms, struct schedule_plan *plan)
{
    int64_t last_ms = json_time_at(plan->status, "lastScheduleTime");
    int64_t due_ms = latest_due_ms(
        cron, last_ms ? last_ms : json_time_at(schedule, "metadata", "creationTimestamp"), now_ms);
    int64_t from_ms = MAX(due_ms, last_ms);
    plan->wake_ms = cron_next_ms(
        cron, from_ms ? from_ms : json_time_at(schedule, "metadata", "creationTimestamp"));
    if (plan->wake_ms)
        json_object_set_new(plan->status, "nextScheduleTime",
                            json_string(clock_format(plan->wake_ms, 0).text));
    else
        findings_add(json_at(plan->status, "findings"), "InvalidOption",
                     "spec.schedule: that date never comes");
    if (!due_ms)
        return;
    if ((now_ms - due_ms) / SECOND_MS > limit_of(schedule, "startingDeadlineSeconds", INT64_MAX)) {
        findings_add(json_at(plan->status, "findings"), "RunSkipped",
                     "the run of %s is past spec.startingDeadlineSeconds",
                     clock_format(due_ms, 0).text);
        return;
    }
    json_auto_t *run = set_for(schedule, due_ms);
    if (!make_room(schedule, sets, run, plan))
        return;
    plan->to_create = TAKE(run);
    json_object_set_new(plan->status, "lastScheduleTime",
                        json_string(clock_format(due_ms, 0).text));
}

struct schedule_plan schedule_plan(const json_t *schedule, const json_t *sets, int64_t now_ms)
{
    const json_t *known = json_at(schedule, "status");
    struct schedule_plan plan = { known ? json_deep_copy(known) : json_object(), json_array() };
    json_object_set_new(plan.status, "findings", json_array());
    json_object_del(plan.status, "nextScheduleTime");
    json_object_del(plan.status, "wouldPick");
    json_object_del(plan.status, "wouldPickCount");
    review_sets(schedule, sets, &plan);

    AUTO_CRON struct cron *cron = NULL;
    struct error err;
    if (cron_parse(json_text_at(schedule, "spec", "schedule"),
                   json_text_at(schedule, "spec", "timeZone"), &cron, &err) < 0)
        findings_add(json_at(plan.status, "findings"), "InvalidOption", "%s", err.message);
    else if (!json_true_at(schedule, "spec", "suspend"))
        start_if_due(schedule, sets, cron, now_ms, &plan);
    return plan;
}

void schedule_plan_free(struct schedule_plan *plan)
{
    json_decref(plan->status);
    json_decref(plan->to_delete);
    json_decref(plan->to_create);
}
