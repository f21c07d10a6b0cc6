#include "controller/pod_watch.h"

#include "api/annotations.h"
#include "api/capture.h"
#include "api/resources.h"
#include "controller/events.h"
#include "controller/pod_plan.h"

/* The kinds of incident and `keep` change with no gap in the recording. */
static int update_watch(struct kube *kube, const json_t *pod, const struct watch_options *watch,
                        struct error *err)
{
    struct handled served = watched_read(pod);
    AUTO_FREE char *name = watch_name_for_pod(pod, &served);
    json_auto_t *capture = NULL;
    if (resource_find(kube, &capture_resource, json_text_at(pod, "metadata", "namespace"), name,
                      NULL, &capture, err) < 0)
        return -1;
    if (!capture || capture_has_ended(capture))
        return 0;
    json_auto_t *spec = json_copy(json_at(capture, "spec"));
    watch_to_spec(watch, spec);
    return json_equal(spec, json_at(capture, "spec"))
               ? 0
               : resource_patch(kube, &capture_resource, capture, NULL, KUBE_MERGE_PATCH,
                                json_pack("{sO}", "spec", spec), NULL, err);
}

int pod_serve_watch(struct controller *controller, const json_t *pod, struct error *err)
{
    struct kube *kube = controller->kube;
    json_auto_t *owners = NULL;
    if (owner_cache_find(controller->owner_cache, kube, pod, &owners, err) < 0)
        return -1;
    AUTO_WATCH_REQUEST struct watch_request request = watch_request_read(pod, owners);
    events_post_problems(kube, pod, request.problems);

    struct pod_plan plan = pod_plan_watch(pod, &request);
    json_auto_t *capture = plan.capture;
    json_auto_t *annotations = plan.annotations;
    if (!annotations)
        return request.watch.is_on && !request.invalid && *watched_read(pod).request
                   ? update_watch(kube, pod, &request.watch, err)
                   : 0;
    if (((!capture || resource_create(kube, capture, err) == 0) &&
         resource_patch(kube, &pod_resource, pod, NULL, KUBE_MERGE_PATCH,
                        json_pack("{s{sO}}", "metadata", "annotations", annotations), NULL,
                        err) == 0) ||
        err->kind == ERROR_NOT_FOUND)
        return 0;
    if (error_is_refusal(err))
        event_post(kube, pod, true, "WatchNotChanged", err->message);
    return -1;
}

static void enqueue_if_concerned(void *context, json_t *pod)
{
    struct controller *controller = context;
    if (!annotations_concern_us(pod) && !owner_cache_concerns(controller->owner_cache, pod))
        return;
    AUTO_FREE char *key = resource_key(pod);
    work_queue_add(controller->pods, key);
}

int owners_reconcile(void *context, const char *key, struct error *err)
{
    struct controller *controller = context;
    struct resource_query query = { &pod_resource, key, .metadata_only = true };
    return resource_list(controller->kube, &query, enqueue_if_concerned, controller, err);
}
