#include "controller/regressions.h"

#include "api/capture_set.h"
#include "api/resources.h"
#include "base/log.h"
#include "base/redact.h"
#include "base/text.h"
#include "controller/events.h"

#define REASON "Regression"
#define MAX_REGRESSIONS 50
#define MAX_MESSAGE_LENGTH 900

/* A report names a workload NAMESPACE/NAME. */
static struct set_member member_named(const json_t *members, const char *name)
{
    size_t index;
    json_t *entry;
    json_array_foreach(members, index, entry) {
        struct set_member member = set_member_of(entry);
        if (member.namespace_name && member.workload &&
            text_equal(text_after(text_after(name, member.namespace_name), "/"), member.workload))
            return member;
    }
    return (struct set_member){ 0 };
}

/* The converter is not trusted: the names come from the members, and become labels of a metric. */
void regressions_take(struct status *status, const json_t *summary)
{
    json_auto_t *taken = json_array();
    json_auto_t *seen = json_object();
    for (size_t i = 0; i < MAX_REGRESSIONS; i++) {
        const json_t *regression = json_array_get(json_at(summary, "regressions"), i);
        const char *name = json_text_at(regression, "workload");
        const char *message = json_text_at(regression, "message");
        if (!name || !message || json_true_at(regression, "continues") || json_at(seen, name))
            continue;
        struct set_member member = member_named(status->members, name);
        if (!member.workload)
            continue;
        json_object_set(seen, name, json_true());
        AUTO_FREE char *shown = redact_for_display(message, MAX_MESSAGE_LENGTH);
        json_array_append_new(taken,
                              json_pack("{ss ss so}", "namespace", member.namespace_name,
                                        "workload", member.workload, "message", json_text(shown)));
    }
    status->regressions = json_array_size(taken) > 0 ? status_json(status, TAKE(taken)) : NULL;
}

/* The schedule may be in a namespace that the workload's owners cannot read. */
static void tell_pod(struct kube *kube, struct set_member member, const char *note)
{
    json_auto_t *pod = NULL;
    struct error err;
    if (resource_find(kube, &pod_resource, member.namespace_name, member.pod, NULL, &pod, &err) < 0)
        log_warning("cannot tell a pod of a regression", "pod", member.pod, "error", err.message);
    if (pod)
        event_post(kube, pod, true, REASON, note);
}

void regressions_announce(struct kube *kube, const json_t *set)
{
    struct status status = status_of(set);
    json_auto_t *schedule = NULL;
    struct error err;
    if (status.regressions && resource_find_schedule(kube, set, &schedule, &err) < 0)
        log_warning("cannot tell a schedule of a regression", "error", err.message);
    size_t index;
    json_t *regression;
    json_array_foreach(status.regressions, index, regression) {
        AUTO_FREE char *note = xasprintf("CaptureSet %s: %s", json_text_at(set, "metadata", "name"),
                                         json_text_at(regression, "message"));
        AUTO_FREE char *name = xasprintf("%s/%s", json_text_at(regression, "namespace"),
                                         json_text_at(regression, "workload"));
        event_post(kube, set, true, REASON, json_text_at(regression, "message"));
        if (schedule)
            event_post(kube, schedule, true, REASON, note);
        tell_pod(kube, member_named(status.members, name), note);
    }
}
