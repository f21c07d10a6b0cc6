/* Tells the leader of watches whose agents have fallen silent, with no write while they speak.
 *
 * Only the replica that an agent sends to can know. So status.recording.heardBy names that replica,
 * which takes its name away when it hears no more, and one that the agent has moved to puts its
 * own.
 */
#include "controller/controller.h"

#include "api/capture.h"
#include "api/resources.h"
#include "api/watch.h"
#include "base/text.h"
#include "collector/recording_status.h"

/* An agent sends each second. */
#define RECENT_MS (10 * SECOND_MS)
#define PERIOD_MS (30 * SECOND_MS)

/* A replica that has gone cannot take its name away. `known` saves asking twice. */
static bool is_gone(struct controller *controller, const char *replica, json_t *known)
{
    if (atomic_load(&controller->role) != ROLE_LEADER || !controller->config->own_pod)
        return false;
    if (!json_at(known, replica)) {
        json_auto_t *pod = NULL;
        struct error ignored;
        int result = resource_find(controller->kube, &pod_resource,
                                   kube_namespace(controller->kube), replica, NULL, &pod, &ignored);
        json_object_set_new(known, replica, json_boolean(result == 0 && !pod));
    }
    return json_true_at(known, replica);
}

static json_t *change_for(struct controller *controller, const json_t *capture, json_t *known)
{
    struct status_recording recording = status_of(capture).recording;
    if (!capture_is_watch(capture) || !recording.started_ms || recording.ended_ms)
        return NULL;
    const char *replica = controller->config->replica;
    bool is_ours = text_equal(recording.heard_by, replica);
    int64_t now_ms = clock_wall_ms();
    int64_t silent_ms = now_ms - capture_cache_last_heard_ms(controller->cache, capture);
    /* A Capture that is new to the cache counts as heard from. */
    if (!is_ours && silent_ms < RECENT_MS && now_ms > recording.started_ms + PERIOD_MS)
        return status_patch(&(struct status){ .recording.heard_by = replica });
    if (!recording.heard_by || silent_ms < PERIOD_MS ||
        (!is_ours && !is_gone(controller, recording.heard_by, known)))
        return NULL;
    json_t *patch = status_patch(&(struct status){ .recording.heard_ms = now_ms - PERIOD_MS });
    json_auto_t *removal = status_patch_removing(STATUS_PART(recording.heard_by));
    json_object_update_recursive(patch, removal);
    return patch;
}

int hearing_check(struct controller *controller)
{
    json_auto_t *captures = capture_cache_all(controller->cache);
    json_auto_t *known = json_object();
    size_t index;
    json_t *capture;
    json_array_foreach(captures, index, capture) {
        json_t *patch = change_for(controller, capture, known);
        if (patch)
            recording_status_patch(&controller->collector, capture,
                                   patch_if_unchanged(patch, capture));
    }
    hearing_schedule(controller);
    return 0;
}

void hearing_schedule(struct controller *controller)
{
    work_queue_add_after(controller->maintenance, MAINTENANCE_HEARING, PERIOD_MS);
}
