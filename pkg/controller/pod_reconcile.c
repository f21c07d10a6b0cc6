#include "controller/controller.h"

#include "api/agent_status.h"
#include "api/capture.h"
#include "api/launcher.h"
#include "api/pod.h"
#include "api/protocol.h"
#include "api/resources.h"
#include "base/log.h"
#include "controller/events.h"
#include "controller/pod_plan.h"
#include "controller/pod_watch.h"
#include "controller/set/joining.h"

static const struct sidecar {
    const char *name, *role;
    const char *annotation; /* gets the failure once it has been replaced */
    const char *removed_event, *kept_event;
} agent_sidecar = { AGENT_SIDECAR_NAME, "the agent", ANNOTATION_AGENT_REMOVED, "AgentRemoved",
                    "AgentNotRemoved" };

/* A sidecar that cannot start keeps the workload from starting. */
static int free_from_sidecar(struct controller *controller, const json_t *pod,
                             const struct sidecar *sidecar, struct error *err)
{
    AUTO_FREE char *failure = agent_start_failure(pod, sidecar->name);
    if (!failure || pod_has_ended(pod) ||
        json_at(pod, "metadata", "annotations", sidecar->annotation))
        return 0;
    const char *namespace_name = json_text_at(pod, "metadata", "namespace");
    if (sidecar == &agent_sidecar && agent_failure_is_image(failure) &&
        namespaces_block_image(controller->namespaces, namespace_name, err) < 0)
        log_warning("cannot stop injecting", "namespace", namespace_name, "error", err->message);

    if (policy_forbids_image_swap(pod)) {
        event_post(controller->kube, pod, true, sidecar->kept_event,
                   "Kueue would delete the pod if the sidecar's image changed");
        return 0;
    }
    /* It gets the sidecar's capabilities, so only the chart may name it. */
    const char *image = controller->config->stand_in_image;
    json_t *patch = json_pack("{s{s{so}} s{s[{ss ss}]}}", "metadata", "annotations",
                              sidecar->annotation, json_text(failure), "spec", "initContainers",
                              "name", sidecar->name, "image", image);
    if (resource_patch(controller->kube, &pod_resource, pod, NULL, KUBE_STRATEGIC_PATCH, patch,
                       NULL, err) < 0) {
        event_post(controller->kube, pod, true, sidecar->kept_event, err->message);
        return -1;
    }
    AUTO_FREE char *note = xasprintf("%s stands in for %s, so that the workload can run. %s", image,
                                     sidecar->role, failure);
    event_post(controller->kube, pod, true, sidecar->removed_event, note);
    return 0;
}

static int free_from_launcher(struct controller *controller, const json_t *pod, struct error *err)
{
    const struct launcher_descriptor *launcher = pod_launcher(pod)->launcher;
    struct sidecar sidecar = { launcher->sidecar, launcher->image, launcher->removed_annotation,
                               launcher->removed_event, launcher->kept_event };
    return sidecar.name ? free_from_sidecar(controller, pod, &sidecar, err) : 0;
}

/* A later request is made to this pod alone, and not through its job's template. */
static int create_capture(struct controller *controller, const json_t *pod,
                          const struct options *options, json_t *capture, struct error *err)
{
    if ((handled_read(pod).count > 0 ||
         set_join(controller->kube, pod, options, capture, err) == 0) &&
        resource_create(controller->kube, capture, err) == 0)
        return 0;
    if (error_is_refusal(err))
        event_post(controller->kube, pod, true, "CaptureNotCreated", err->message);
    return -1;
}

static int serve_annotations(struct controller *controller, const json_t *pod, struct error *err)
{
    AUTO_REQUEST struct pod_request request = pod_request_read(pod);
    struct pod_plan plan = pod_plan(pod, &request);
    json_auto_t *capture = plan.capture;
    json_auto_t *annotations = plan.annotations;
    if (capture && create_capture(controller, pod, &request.options, capture, err) < 0)
        return -1;
    if (annotations &&
        resource_patch(controller->kube, &pod_resource, pod, NULL, KUBE_MERGE_PATCH,
                       json_pack("{s{sO}}", "metadata", "annotations", annotations), NULL, err) < 0)
        return err->kind == ERROR_NOT_FOUND ? 0 : -1;
    events_post_problems(controller->kube, pod, request.problems);
    return 0;
}

int pod_reconcile(void *context, const char *key, struct error *err)
{
    struct controller *controller = context;
    json_auto_t *pod = NULL;
    if (resource_find_key(controller->kube, &pod_resource, key, &pod, err) < 0)
        return -1;
    if (!pod)
        return 0;

    if ((agent_sidecar_present(pod) &&
         free_from_sidecar(controller, pod, &agent_sidecar, err) < 0) ||
        (pod_launcher(pod) && free_from_launcher(controller, pod, err) < 0) ||
        serve_annotations(controller, pod, err) < 0 || pod_serve_watch(controller, pod, err) < 0)
        return -1;
    return namespaces_note_agent_start(controller->namespaces,
                                       json_text_at(pod, "metadata", "namespace"),
                                       agent_latest_start_ms(pod), err);
}
