#include "controller/pod_plan.h"

#include "api/agent_status.h"
#include "api/capture.h"
#include "api/pod.h"
#include "base/text.h"

#include <inttypes.h>

#define STATUS_INVALID "Failed: InvalidOption"

static json_t *capture_for(const json_t *pod, uint64_t ordinal, const struct options *options)
{
    AUTO_FREE char *name = capture_name_for_pod(pod, ordinal);
    json_t *spec = options_to_spec(options);
    json_object_set(spec, "podName", json_at(pod, "metadata", "name"));
    /* It has no owner, so that it outlives the pod and its Job. */
    json_t *capture =
        capture_object_new(CAPTURE_KIND, json_text_at(pod, "metadata", "namespace"), name, spec);
    json_object_set(json_at(capture, "metadata", "labels"), LABEL_POD_UID,
                    json_at(pod, "metadata", "uid"));
    return capture;
}

struct pod_plan pod_plan(const json_t *pod, const struct pod_request *request)
{
    struct pod_plan plan = { 0 };
    struct handled last = handled_read(pod);
    struct options options = request->options;

    /* The sidecar follows its embedded order, whatever the annotations say by now. */
    bool embedded = last.count == 0 && agent_first_order(pod, &options);
    if (!embedded && request->invalid) {
        if (!text_equal(json_text_at(pod, "metadata", "annotations", ANNOTATION_STATUS),
                        STATUS_INVALID) &&
            !*last.request)
            plan.annotations = json_pack("{ss}", ANNOTATION_STATUS, STATUS_INVALID);
        return plan;
    }
    if (options_await_trigger(&options))
        return plan;

    struct handled next = handled_next(&last, &options);
    if (next.count != last.count)
        plan.capture = capture_for(pod, next.count, &options);
    if (!text_equal(next.request, last.request))
        plan.annotations = json_pack("{so}", ANNOTATION_HANDLED, handled_to_annotation(pod, &next));
    return plan;
}

static json_t *watch_for(const json_t *pod, const struct handled *served, int64_t restarts,
                         const struct watch_request *request)
{
    const struct options *options = &request->options;
    json_t *spec = json_pack("{sO ss ss}", "podName", json_at(pod, "metadata", "name"), "container",
                             options->container, "duration", "until-exit");
    if (*options->process)
        json_object_set_new(spec, "process", json_text(options->process));
    watch_to_spec(&request->watch, spec);
    AUTO_FREE char *name = watch_name_for_pod(pod, served);
    json_t *capture =
        capture_object_new(CAPTURE_KIND, json_text_at(pod, "metadata", "namespace"), name, spec);
    json_t *metadata = json_at(capture, "metadata");
    json_object_set(json_at(metadata, "labels"), LABEL_WATCH, json_at(pod, "metadata", "uid"));
    json_object_set_new(metadata, "annotations",
                        json_pack("{so}", ANNOTATION_RESTARTS, json_textf("%" PRId64, restarts)));
    return capture;
}

static bool has_run_to_watch(const json_t *pod, const json_t *container, const struct handled *last)
{
    if (json_at(pod, "metadata", "deletionTimestamp"))
        return false;
    /* The watch that a pod was created for says so if it came too late. */
    if (!last->count && agent_sidecar_present(pod) &&
        json_at(pod, "metadata", "annotations", ANNOTATION_WATCH))
        return true;
    return !pod_has_ended(pod) && !json_at(container, "state", "terminated") &&
           !pod_container_awaits_restart(container);
}

struct pod_plan pod_plan_watch(const json_t *pod, const struct watch_request *request)
{
    struct pod_plan plan = { 0 };
    const struct options *options = &request->options;
    const json_t *container = pod_container_status(pod, options->container);
    struct handled last = watched_read(pod);
    if (request->invalid || (request->watch.is_on && !has_run_to_watch(pod, container, &last)))
        return plan;
    int64_t restarts = json_integer_at(container, "restartCount");
    AUTO_FREE char *run =
        xasprintf("%s/%" PRId64 "/%s", options->container, restarts, options->process);
    struct handled next = handled_after(&last, request->watch.is_on ? run : NULL);
    if (next.count != last.count)
        plan.capture = watch_for(pod, &next, restarts, request);
    if (!text_equal(next.request, last.request))
        plan.annotations = json_pack("{so}", ANNOTATION_WATCHED, handled_to_annotation(pod, &next));
    return plan;
}
