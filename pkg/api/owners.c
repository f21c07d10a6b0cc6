#include "api/owners.h"

#include "api/pod.h"
#include "api/resources.h"
#include "base/text.h"

/* Of the kinds that the reference can mean, the first that has such an object. */
static int find_named(struct kube *kube, const char *namespace_name, const json_t *reference,
                      struct workload *out, struct error *err)
{
    for (const struct workload_kind *kind = NULL; (kind = workload_kind_next(reference, kind));) {
        json_auto_t *owner = NULL;
        if (resource_find(kube, &kind->resource, namespace_name, json_text_at(reference, "name"),
                          NULL, &owner, err) < 0)
            return -1;
        if (owner) {
            *out = workload_read(kind, owner);
            break;
        }
    }
    return 0;
}

int owners_find_workload(struct kube *kube, const char *namespace_name, const json_t *reference,
                         struct referred_workload *out, struct error *err)
{
    AUTO_WORKLOAD struct workload named = { 0 };
    struct workload running = { 0 };
    if (find_named(kube, namespace_name, reference, &named, err) < 0)
        return -1;
    if (named.kind && named.kind->inner) {
        json_auto_t *inner = named.kind->inner(named.owner);
        if (find_named(kube, namespace_name, inner, &running, err) < 0)
            return -1;
    } else if (named.kind) {
        running = workload_read(named.kind, named.owner);
    }
    bool has_ended = workload_has_ended(named.owner) || workload_has_ended(running.owner);
    /* A suspended CronJob lets its Job run on. */
    bool is_suspended = workload_is_suspended(running.kind ? running.owner : named.owner);
    *out =
        (struct referred_workload){ running, !named.kind, is_suspended && !has_ended, has_ended };
    return 0;
}

static int read_owner(struct kube *kube, const char *namespace_name, const json_t *reference,
                      json_t **owner, struct error *err)
{
    const struct workload_kind *kind = workload_kind_of_reference(reference);
    /* A LeaderWorkerSet's leader pod owns its workers' StatefulSet. */
    bool is_pod = text_equal(json_text_at(reference, "kind"), "Pod") &&
                  text_equal(json_text_at(reference, "apiVersion"), "v1");
    if (!kind && !is_pod)
        return 0;
    int result =
        resource_find(kube, kind ? &kind->resource : &pod_resource, namespace_name,
                      json_text_at(reference, "name"), json_text_at(reference, "uid"), owner, err);
    return result < 0 && !error_is_refusal(err) ? -1 : 0;
}

int owners_describe_target(struct kube *kube, const json_t *pod, struct status *status,
                           struct error *err)
{
    struct status_target *target = &status->target;
    if (!pod || !target->container || target->owners)
        return 0;
    const char *name = NULL;
    const struct workload_kind *kind = workload_of_rank(pod, &name);
    AUTO_WORKLOAD struct workload workload = { 0 };
    json_auto_t *owners = json_array();
    const char *uid = NULL;
    json_auto_t *reference = json_incref((json_t *)object_controller(pod));
    while (reference && json_array_size(owners) < MAX_OWNERS) {
        json_array_append_new(owners, json_pack("{sO* sO* sO*}", "apiVersion",
                                                json_at(reference, "apiVersion"), "kind",
                                                json_at(reference, "kind"), "name",
                                                json_at(reference, "name")));
        if (text_equal(json_text_at(reference, "name"), target->workload))
            uid = status_text(status, json_text_at(reference, "uid"));
        json_auto_t *owner = NULL;
        if (read_owner(kube, json_text_at(pod, "metadata", "namespace"), reference, &owner, err) <
            0)
            return -1;
        if (owner && kind && !workload.kind && workload_kind_of_reference(reference) == kind)
            workload = workload_read(kind, owner);
        json_decref(reference);
        reference = json_incref((json_t *)object_controller(owner));
    }
    target->owners = status_json(status, TAKE(owners));
    target->workload_uid = uid;

    if (!workload.kind || place_rank_variable(pod_container_spec(pod, target->container)) >= 0)
        return 0;
    int64_t rank = workload_place(&workload, pod).rank;
    target->rank = (struct optional_int){ rank >= 0, rank };
    return 0;
}
