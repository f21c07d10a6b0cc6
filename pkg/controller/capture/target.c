#include "controller/capture/planner.h"

#include "api/agent_status.h"
#include "api/annotations.h"
#include "api/capture_set.h"
#include "api/pod.h"
#include "base/text.h"
#include "diagnose/finding.h"

/* A Capture and its pod may be applied together, in either order. */
#define POD_ARRIVAL_MS MINUTE_MS

bool plan_read_options(struct planner *planner)
{
    struct error err;
    if (options_from_spec(json_at(planner->view->capture, "spec"), &planner->options, &err) == 0)
        return true;
    findings_add(planner->findings, "InvalidOption", "%s", err.message);
    return planner_conclude(planner, true);
}

bool plan_heed_stop(struct planner *planner)
{
    bool stop = json_at(planner->view->capture, "metadata", "deletionTimestamp") ||
                json_at(planner->status, "recording", "quotaError");
    if (planner->pod && planner_is_from_annotations(planner)) {
        AUTO_REQUEST struct pod_request request = pod_request_read(planner->pod);
        stop = stop || (!request.invalid && request.options.profiler == PROFILER_NONE);
    }
    if (stop)
        planner_note_time(planner, "stopRequestedAt");
    if (!json_at(planner->status, "stopRequestedAt") || planner_recorded_ms(planner, "acceptedAt"))
        return true;
    /* A running agent may have begun, and its word of that be on the way. */
    if (json_at(planner->status, "orderedAt") &&
        planner_state(planner, planner_agent(planner), "running") &&
        !planner_is_past(planner, json_time_at(planner->status, "stopRequestedAt") + DRAIN_MS))
        return false;
    findings_add(planner->findings, "CaptureCancelled", "it was withdrawn before it began");
    return planner_conclude(planner, false);
}

bool plan_bind_to_pod(struct planner *planner)
{
    if (json_at(planner->status, "podUID"))
        return true;
    if (!planner->pod) {
        findings_add(planner->findings, "PodNotFound", "there is no pod %s in namespace %s",
                     json_text_at(planner->view->capture, "spec", "podName"),
                     planner->view->facts->name);
        bool is_ours = planner_is_from_annotations(planner) || planner->view->set;
        if (is_ours || planner_is_past(planner, planner_created_ms(planner) + POD_ARRIVAL_MS))
            planner_conclude(planner, false);
        return false;
    }
    json_object_set(planner->status, "podUID", json_at(planner->pod, "metadata", "uid"));
    const char *container = NULL;
    struct error err;
    if (pod_choose_container(planner->pod, planner->options.container, &container, &err) < 0) {
        findings_add(planner->findings, "InvalidOption", "spec.container: %s", err.message);
        return planner_conclude(planner, false);
    }
    AUTO_FREE char *workload = pod_workload_name(planner->pod);
    json_object_set_new(planner->status, "target",
                        json_pack("{ss ss sO*}", "workload", workload, "container", container,
                                  "image",
                                  json_at(pod_container_spec(planner->pod, container), "image")));
    uint64_t rank = 0;
    if (pod_rank(planner->pod, container, &rank))
        json_object_set_new(json_at(planner->status, "target"), "rank",
                            json_integer((json_int_t)rank));

    struct options embedded;
    if (agent_first_order(planner->pod, &embedded) &&
        capture_is_first_of(planner->view->capture, planner->pod))
        json_object_set_new(planner->status, "embeddedOrder", json_string(EMBEDDED_UNDECIDED));
    return true;
}

/* These become known late, and the pod may be gone when the report needs them. */
bool plan_describe_target(struct planner *planner)
{
    json_t *target = json_at(planner->status, "target");
    json_t *node = json_at(planner->pod, "spec", "nodeName");
    json_t *image = json_at(pod_container_status(planner->pod, planner_target(planner)), "imageID");
    if (json_string_length(node))
        json_object_set(target, "node", node);
    if (json_string_length(image))
        json_object_set(target, "imageID", image);

    json_t *code =
        json_at(planner_state(planner, planner_target(planner), "terminated"), "exitCode");
    if (code)
        json_object_set(target, "exitCode", code);

    /* The run of the container that the window belongs to. */
    const json_t *running = planner_state(planner, planner_target(planner), "running");
    if (planner->pod && !running && !code && !json_at(target, "startedAt"))
        json_object_set(planner->status, "precedesTarget", json_true());
    if (running && (!json_at(target, "startedAt") || !json_at(planner->status, "orderedAt"))) {
        json_object_set(target, "startedAt", json_at(running, "startedAt"));
        json_object_set(
            target, "restarts",
            json_at(pod_container_status(planner->pod, planner_target(planner)), "restartCount"));
    }
    return true;
}
