#include "controller/capture/target.h"

#include "api/agent_status.h"
#include "api/annotations.h"
#include "api/capture_set.h"
#include "api/pod.h"
#include "base/text.h"
#include "controller/capture/ending.h"
#include "diagnose/finding.h"

#include <math.h>
#include <sys/param.h>

/* A Capture and its pod may be applied together, in either order. */
#define POD_ARRIVAL_MS MINUTE_MS

bool plan_read_options(struct planner *planner)
{
    struct error err;
    const json_t *spec = json_at(planner->view->capture, "spec");
    if (options_from_spec(spec, &planner->options, &err) == 0 &&
        watch_from_spec(spec, &planner->watch, &err) == 0)
        return true;
    findings_add(planner->findings, "InvalidOption", "%s", err.message);
    return planner_conclude(planner, true);
}

bool plan_heed_stop(struct planner *planner)
{
    bool stop = json_at(planner->view->capture, "metadata", "deletionTimestamp") ||
                planner->status->recording.quota_error ||
                planner->status->recording.namespace_quota_error;
    if (planner->pod && planner_is_from_annotations(planner)) {
        AUTO_REQUEST struct pod_request request = pod_request_read(planner->pod);
        stop = stop || (!request.invalid && request.options.profiler == PROFILER_NONE);
    }
    if (stop)
        planner_note_time(planner, &planner->status->stop_requested_ms);
    if (!planner->status->stop_requested_ms || planner->status->recording.accepted_ms)
        return true;
    /* A running agent may have begun, and its word of that be on the way. */
    if (planner->status->stage >= STAGE_ORDERED &&
        planner_state(planner, planner_agent(planner), "running") &&
        !planner_is_past(planner, planner->status->stop_requested_ms + DRAIN_MS))
        return false;
    findings_add(planner->findings, "CaptureCancelled", "it was withdrawn before it began");
    return planner_conclude(planner, false);
}

/* The one that it was made for, or else the latest. */
static int64_t run_to_watch(const struct planner *planner)
{
    const char *named =
        json_text_at(planner->view->capture, "metadata", "annotations", ANNOTATION_RESTARTS);
    uint64_t restarts = 0;
    if (named && text_to_unsigned(named, INT32_MAX, &restarts))
        return (int64_t)restarts;
    return json_integer_at(pod_container_status(planner->pod, planner_target(planner)),
                           "restartCount");
}

bool plan_bind_to_pod(struct planner *planner)
{
    if (planner->status->pod_uid)
        return true;
    if (!planner->pod) {
        findings_add(planner->findings, "PodNotFound", "there is no pod %s in namespace %s",
                     json_text_at(planner->view->capture, "spec", "podName"),
                     planner->view->facts->name);
        bool is_ours = planner_is_from_annotations(planner) || planner->view->set ||
                       json_at(planner->view->capture, "metadata", "labels", LABEL_WATCH);
        if (is_ours || planner_is_past(planner, planner_created_ms(planner) + POD_ARRIVAL_MS))
            planner_conclude(planner, false);
        return false;
    }
    struct status *status = planner->status;
    status->pod_uid = status_text(status, json_text_at(planner->pod, "metadata", "uid"));
    planner_reach(planner, STAGE_BOUND);
    const char *container = NULL;
    struct error err;
    if (pod_choose_container(planner->pod, planner->options.container, &container, &err) < 0) {
        findings_add(planner->findings, "InvalidOption", "spec.container: %s", err.message);
        return planner_conclude(planner, false);
    }
    AUTO_FREE char *workload = pod_workload_name(planner->pod);
    const char *image = json_text_at(pod_container_spec(planner->pod, container), "image");
    status->target = (struct status_target){ .workload = status_text(status, workload),
                                             .container = status_text(status, container),
                                             .image = status_text(status, image) };
    uint64_t rank = 0;
    if (pod_rank(planner->pod, container, &rank))
        status->target.rank = some_int((int64_t)rank);
    if (planner_is_watch(planner))
        status->target.restarts = run_to_watch(planner);

    struct options embedded;
    if (agent_first_order(planner->pod, &embedded) &&
        capture_is_first_of(planner->view->capture, planner->pod))
        status->embedded_order = EMBEDDED_ORDER_UNDECIDED;
    return true;
}

static double amount_of(const json_t *resources, const char *bound, const char *name)
{
    return MIN(MAX(quantity_value(json_at(resources, bound, name)), 0), 1e18);
}

/* After a resize in place, the status has what holds now. What a pod asks for as a whole is no
 * container's own, so then the container's stay unknown. */
static void note_resources(struct status_target *target, const json_t *pod)
{
    const json_t *spec = pod_container_spec(pod, target->container);
    const json_t *held = json_at(pod_container_status(pod, target->container), "resources");
    const json_t *resources = json_object_size(held) ? held : json_at(spec, "resources");
    if (!spec || (json_at(pod, "spec", "resources") && !json_at(spec, "resources", "limits")))
        return;
    double request = amount_of(resources, "requests", "cpu");
    double limit = amount_of(resources, "limits", "cpu");
    target->cpu_request_cores =
        (struct optional_real){ .is_set = true, .value = round(1000 * request) / 1000 };
    target->cpu_limit_cores =
        (struct optional_real){ .is_set = true, .value = round(1000 * limit) / 1000 };
    target->memory_request_bytes = some_int((int64_t)amount_of(resources, "requests", "memory"));
    target->memory_limit_bytes = some_int((int64_t)amount_of(resources, "limits", "memory"));
}

/* These become known late, and the pod may be gone when the report needs them. */
bool plan_describe_target(struct planner *planner)
{
    struct status *status = planner->status;
    struct status_target *target = &status->target;
    const json_t *container = pod_container_status(planner->pod, target->container);
    const char *node = json_text_at(planner->pod, "spec", "nodeName");
    const char *image_id = json_text_at(container, "imageID");
    if (!text_is_empty(node))
        target->node = status_text(status, node);
    if (!text_is_empty(image_id))
        target->image_id = status_text(status, image_id);
    note_resources(target, planner->pod);

    if (planner_is_watch(planner) && json_integer_at(container, "restartCount") != target->restarts)
        return true;
    const json_t *code = json_at(container, "state", "terminated", "exitCode");
    if (code)
        target->exit_code = some_int(json_integer_value(code));

    /* The run of the container that the window belongs to. */
    const json_t *running = json_at(container, "state", "running");
    if (planner->pod && !running && !code && !target->started_ms)
        status->precedes_target = true;
    if (running && (!target->started_ms || status->stage < STAGE_ORDERED)) {
        target->started_ms = json_time_at(running, "startedAt");
        target->restarts = json_integer_at(container, "restartCount");
    }
    return true;
}
