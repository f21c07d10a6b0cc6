#include "agent/posting.h"

#include "agent/shared_volume.h"
#include "base/clock.h"
#include "base/log.h"
#include "diagnose/finding.h"
#include "profile/segment.h"

#include <stdatomic.h>
#include <string.h>

#define SLICE_CHECK_MS 20
/* So that a dump is taken on a full volume. These leave room for the capture's end. */
#define ESSENTIAL_SEGMENTS 3
#define MAX_ESSENTIAL_SEGMENT_BYTES (16 << 10)
/* Well within what the controller takes in one call. */
#define MAX_FINDINGS_BYTES (12 << 10)

/* The state lies in a file that the workload may be able to write. */
static unsigned queue_of(const struct posting *posting)
{
    return posting->state->queue % OUTBOX_QUEUES;
}

int post_entry(struct posting *posting, struct outbox_entry entry, const void *bytes,
               bool essential, struct error *err)
{
    memcpy(entry.order, posting->state->order, sizeof entry.order);
    return outbox_append(posting->outbox, queue_of(posting), &entry, bytes, essential, err);
}

void posting_note_end(struct posting *posting, const char *end_reason)
{
    snprintf(posting->state->end_reason, sizeof posting->state->end_reason, "%s", end_reason);
}

void post_progress(struct posting *posting, const char *stage, json_t *details)
{
    json_auto_t *body = details;
    json_object_set_new(body, "stage", json_string(stage));
    json_object_set_new(body, "time", json_string(clock_format(clock_wall_ms(), 3).text));
    AUTO_FREE char *text = json_dumps(body, JSON_COMPACT);
    struct error err;
    if (text && post_entry(posting, (struct outbox_entry){ ENTRY_PROGRESS, .size = strlen(text) },
                           text, true, &err) < 0)
        log_error("cannot report progress", "stage", stage, "error", err.message);
    log_info("capture progressed", "order", posting->state->order, "stage", stage, "endReason",
             json_text_at(body, "endReason"));
}

void post_findings(struct posting *posting, json_t *findings)
{
    json_t *shown = json_array();
    findings_merge(shown, findings);
    while (json_dumpb(shown, NULL, 0, JSON_COMPACT) > MAX_FINDINGS_BYTES)
        json_array_remove(shown, json_array_size(shown) - 1);
    post_progress(posting, PROGRESS_FINDINGS, json_pack("{so}", "findings", shown));
}

static void post_start(void *context)
{
    post_progress(context, PROGRESS_STARTED, json_object());
}

static int post_segment(void *context, uint32_t number, const void *bytes, size_t size,
                        const char *end_reason, struct error *err)
{
    struct posting *posting = context;
    bool essential =
        end_reason || (number < ESSENTIAL_SEGMENTS && size <= MAX_ESSENTIAL_SEGMENT_BYTES);
    if (post_entry(posting, (struct outbox_entry){ ENTRY_SEGMENT, number, size }, bytes, essential,
                   err) < 0)
        return -1;
    posting->state->next_segment = number + 1;
    if (end_reason)
        posting_note_end(posting, end_reason);
    return 0;
}

void post_failure(struct posting *posting, const char *code, const char *message)
{
    struct recording_state *state = posting->state;
    json_auto_t *findings = json_array();
    findings_add(findings, code, "%s", message);
    log_error("capture failed", "order", state->order, "finding", code, "error", message);
    if (queue_of(posting) == WATCH_QUEUE) {
        post_findings(posting, findings);
        return;
    }
    struct segment_info info = {
        .number = state->next_segment,
        .end_reason = END_FAILED,
        .findings = findings,
    };
    memcpy(info.profiler, state->profiler, sizeof info.profiler);
    AUTO_BUFFER struct buffer segment = { 0 };
    segment_encode(&info, NULL, &segment);
    struct error err;
    if (post_segment(posting, info.number, segment.data, segment.size, END_FAILED, &err) < 0)
        log_error("cannot report the failure", "error", err.message);
}

/* Returns once the file may go. If only the controller's spool has it, ours is kept too, until the
 * pod ends or it holds up another. */
static int post_slice(void *context, const struct record_slice *slice, struct error *err)
{
    struct posting *posting = context;
    AUTO_FREE char *path = NULL;
    if (shared_volume_path_of(slice->fd, &path, err) < 0)
        return -1;
    struct outbox_entry entry = { ENTRY_SLICE, .size = strlen(path), .slice_size = slice->size };
    snprintf(entry.name, sizeof entry.name, "%s", slice->name);
    if (post_entry(posting, entry, path, true, err) < 0)
        return -1;

    unsigned queue = queue_of(posting);
    struct agent_memory *memory = outbox_memory(posting->outbox);
    uint64_t end = outbox_appended(posting->outbox, queue);
    while (outbox_waiting_bytes(posting->outbox, queue)) {
        if (atomic_load(&memory->marks[queue].spooled) == end &&
            (atomic_load(&memory->is_pod_ending) || slice->has_successor(slice))) {
            atomic_store(&memory->marks[queue].released, end);
            break;
        }
        cancel_sleep(NULL, SLICE_CHECK_MS);
    }
    return 0;
}

static int post_description(void *context, const char *name, const char *text,
                            const char *end_reason, struct error *err)
{
    struct outbox_entry entry = { ENTRY_FILE, .size = strlen(text) };
    snprintf(entry.name, sizeof entry.name, "%s", name);
    if (post_entry(context, entry, text, true, err) < 0)
        return -1;
    posting_note_end(context, end_reason);
    return 0;
}

void posting_serve(struct posting *posting, struct record_request *request)
{
    request->on_started = post_start;
    request->on_segment = post_segment;
    request->on_slice = post_slice;
    request->on_description = post_description;
    request->context = posting;
}
