#include "api/recording.h"

#include "api/capture.h"
#include "api/resources.h"
#include "base/buffer.h"
#include "base/clock.h"
#include "base/text.h"

#include <string.h>

#define ANSWER_PATIENCE_MS (10 * SECOND_MS)
#define LAST_PACK_MS (3 * SECOND_MS)
/* The replica that had the last of an ended watch may be gone, and so never report success. */
#define STORE_PATIENCE_MS (10 * MINUTE_MS)

char *recordings_folder(const char *namespace_name, const char *workload)
{
    struct buffer key = { 0 };
    capture_append_key_part(&key, namespace_name);
    buffer_append_text(&key, "/" RECORDINGS_FOLDER);
    if (workload) {
        buffer_append_text(&key, "/");
        capture_append_key_part(&key, workload);
    }
    return buffer_take(&key);
}

char *recording_folder(const json_t *watch)
{
    AUTO_FREE char *folder = capture_folder(watch);
    int length = (int)strcspn(folder, "/");
    return xasprintf("%.*s/" RECORDINGS_FOLDER "%s", length, folder, folder + length);
}

size_t recording_folder_of_key(const char *key)
{
    const char *slash = strchr(key, '/');
    size_t length = text_after(slash, "/" RECORDINGS_FOLDER "/")
                        ? capture_folder_of_key(slash + 1, &(int64_t){ 0 })
                        : 0;
    return length ? (size_t)(slash + 1 - key) + length : 0;
}

/* An agent reports its end once the store has all, or has failed. Of one that vanished, a replica
 * stores the rest when it sees the Capture end. */
static bool has_stored_its_end(const json_t *watch, const struct status_recording *recording)
{
    int64_t since_end_ms = clock_wall_ms() - (recording->ended_ms ?: capture_ended_ms(watch));
    if (recording->store_error)
        return since_end_ms >= STORE_PATIENCE_MS;
    return recording->ended_ms || since_end_ms >= LAST_PACK_MS;
}

int recording_flush(struct kube *kube, const json_t *watch, int64_t until_ms,
                    enum flush_state *state, struct error *err)
{
    struct status_recording recording = status_of(watch).recording;
    int64_t now_ms = clock_wall_ms();
    *state = FLUSH_WAITING;
    if (recording.flushed_ms >= until_ms || !recording.accepted_ms) {
        *state = FLUSH_DONE;
    } else if (capture_has_ended(watch) || recording.ended_ms) {
        *state = has_stored_its_end(watch, &recording) ? FLUSH_DONE : FLUSH_WAITING;
    } else if (recording.flush_ms >= until_ms) {
        if (!recording.store_error && now_ms >= recording.flush_ms + ANSWER_PATIENCE_MS)
            *state = FLUSH_UNANSWERED;
    } else if (now_ms >= until_ms) {
        return resource_patch(kube, &capture_resource, watch, "status", KUBE_MERGE_PATCH,
                              status_patch(&(struct status){ .recording.flush_ms = now_ms }), NULL,
                              err);
    }
    return 0;
}
