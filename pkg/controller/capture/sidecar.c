#include "controller/capture/sidecar.h"

#include "api/admission_note.h"
#include "api/agent_status.h"
#include "api/capture.h"
#include "api/launcher.h"
#include "api/pod.h"
#include "api/protocol.h"
#include "base/text.h"
#include "controller/capture/ending.h"
#include "controller/status.h"
#include "diagnose/finding.h"

#include <string.h>
#include <sys/param.h>

#define SLOW_START_MS MINUTE_MS
#define STAND_IN_PATIENCE_MS (30 * SECOND_MS)

/* The scheduler says nothing of whose requests do not fit. */
static void note_unscheduled(struct planner *planner)
{
    const json_t *scheduled =
        json_find(json_at(planner->pod, "status", "conditions"), "type", "PodScheduled");
    const char *message = json_text_at(scheduled, "message") ?: "";
    const json_t *requests =
        json_at(pod_container_spec(planner->pod, AGENT_SIDECAR_NAME), "resources", "requests");
    if ((strstr(message, "Insufficient cpu") && quantity_value(json_at(requests, "cpu")) > 0) ||
        (strstr(message, "Insufficient memory") && quantity_value(json_at(requests, "memory")) > 0))
        findings_add(planner->findings, "WaitingForRoom",
                     "the pod's requests include the sidecar's %s of CPU and %s of memory, and it "
                     "is not scheduled: %.500s",
                     json_text_at(requests, "cpu") ?: "0", json_text_at(requests, "memory") ?: "0",
                     message);
}

bool plan_note_admission(struct planner *planner)
{
    bool is_first = planner_is_watch(planner)
                        ? !planner->status->target.restarts
                        : capture_is_first_of(planner->view->capture, planner->pod);
    if (!planner->pod || !is_first)
        return true;
    note_unscheduled(planner);
    struct admission_note note = admission_note_read(planner->pod);
    if (planner->view->owner_event)
        status_keep(planner->status,
                    findings_add(planner->findings, "SidecarRefused",
                                 "the pod has %s sidecar, as an earlier request for it made no "
                                 "pod. %s",
                                 *note.withheld ? "no" : "a lesser", planner->view->owner_event));
    else if (*note.withheld && !note.refusals && planner->profiler->attaches)
        status_keep(planner->status, findings_add(planner->findings, "SidecarWithheld",
                                                  "the pod has no sidecar, as %s", note.withheld));
    return true;
}

/* The first init container that the kubelet has yet to get past, or NULL; and since when. */
static const char *awaited_init_container(const struct planner *planner, int64_t *since_ms)
{
    *since_ms = json_time_at(planner->pod, "status", "startTime");
    size_t index;
    json_t *container;
    json_array_foreach(json_at(planner->pod, "spec", "initContainers"), index, container) {
        const char *name = json_text_at(container, "name");
        const json_t *status = pod_container_status(planner->pod, name);
        const json_t *exit = json_at(status, "state", "terminated");
        bool is_past = json_at(container, "restartPolicy")
                           ? json_true_at(status, "started")
                           : exit && json_integer_at(exit, "exitCode") == 0;
        if (!is_past)
            return name;
        *since_ms = MAX(*since_ms, exit ? json_time_at(exit, "finishedAt")
                                        : json_time_at(status, "state", "running", "startedAt"));
    }
    return NULL;
}

static bool is_ours(const char *name)
{
    return text_equal(name, AGENT_SIDECAR_NAME) || launcher_is_sidecar(name);
}

bool planner_awaits_own_init(const struct planner *planner)
{
    int64_t since_ms = 0;
    const char *name = awaited_init_container(planner, &since_ms);
    return name && !is_ours(name) && !planner_state(planner, planner_target(planner), "running");
}

bool planner_conclude_when_freed(struct planner *planner, const char *sidecar)
{
    const json_t *status = pod_container_status(planner->pod, sidecar);
    if (!status || !text_equal(json_text_at(planner->pod, "status", "phase"), "Pending") ||
        json_at(planner->pod, "metadata", "deletionTimestamp") || json_true_at(status, "started"))
        return planner_conclude(planner, true);
    if (!planner_is_past(planner, planner_note_time(planner, &planner->status->blocked_ms) +
                                      STAND_IN_PATIENCE_MS))
        return false;
    AUTO_FREE char *failure = agent_start_failure(planner->pod, sidecar);
    findings_add(planner->findings, "WorkloadBlocked",
                 "the workload still waits for container %s, whose image is now %s: %s", sidecar,
                 json_text_at(pod_container_spec(planner->pod, sidecar), "image"),
                 failure ?: "it has not started");
    return planner_conclude(planner, true);
}

/* A pull that hangs shows nowhere in a pod's status, so only the time tells. */
bool plan_note_sidecar_wait(struct planner *planner)
{
    int64_t since_ms = 0;
    const char *name = awaited_init_container(planner, &since_ms);
    if (!since_ms || !is_ours(name))
        return true;
    AUTO_FREE char *failure = agent_start_failure(planner->pod, name);
    if (!failure && planner_state(planner, name, "waiting") &&
        planner_is_past(planner, since_ms + SLOW_START_MS))
        findings_add(planner->findings, "SidecarNotStarted",
                     "container %s, from %s, has not started within a minute", name,
                     json_text_at(pod_container_spec(planner->pod, name), "image"));
    return true;
}
