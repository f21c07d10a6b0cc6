#include "agent/watch_delivery.h"

#include "base/clock.h"
#include "base/digest.h"
#include "base/log.h"
#include "base/text.h"
#include "base/thread.h"
#include "profile/chunk.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/param.h>

#define MAX_BATCH_BYTES (128 << 10)
#define LONGEST_PAUSE_MS SECOND_MS
/* After a replica has answered that it has no room. */
#define NO_ROOM_PAUSE_MS (5 * SECOND_MS)
/* A watch's end closes it to its chunks, so the end waits this long for the store. */
#define END_PATIENCE_MS (5 * SECOND_MS)
#define END_CHECK_MS 100

/* Of one order. Positions are in the queue, and the rest are numbers of chunks. */
struct stream {
    char order[ORDER_ID_SIZE];
    struct digest id;       /* tells a replica that the numbers are not those of an earlier one */
    uint64_t sent_position; /* the chunks before it have been looked at */
    uint64_t told_position; /* the progress before it has been delivered */
    uint32_t kept;          /* none before it is kept */
    uint32_t next;          /* what the replica wants next */
    uint32_t end;           /* after the last that was read */
    int64_t rests_until_ms; /* monotonic, like the next */
    int64_t end_due_ms;     /* 0 until a replica has answered with the end waiting */
    bool awaits_store;      /* for its end */
    bool has_successor;
    bool is_closed;
    bool is_losing;
};

struct sender {
    struct outbox *outbox;
    struct uplink *uplink;
    sem_t work;
    struct stream stream;
    struct outbox_entry entry; /* the one last read */
    struct buffer body;
};

/* Returns false where the stream's entries end. */
static bool read_next(struct sender *sender, uint64_t *position)
{
    uint64_t end = *position;
    struct error err;
    if (outbox_read(sender->outbox, WATCH_QUEUE, &end, &sender->entry, &sender->body, &err) < 0) {
        if (err.kind != ERROR_EMPTY) {
            log_error("what waited to be sent is lost", "error", err.message);
            outbox_remove(sender->outbox, WATCH_QUEUE,
                          outbox_appended(sender->outbox, WATCH_QUEUE));
        }
        return false;
    }
    if (!text_equal(sender->entry.order, sender->stream.order)) {
        sender->stream.has_successor = true;
        return false;
    }
    *position = end;
    return true;
}

/* The newest seconds matter most, and other orders need room too. */
static void give_up_chunk(struct sender *sender)
{
    struct stream *stream = &sender->stream;
    struct chunk chunk;
    struct error ignored;
    stream->kept = sender->entry.number + 1;
    if (sender->entry.number < stream->next ||
        chunk_open(sender->body.data, sender->body.size, &chunk, &ignored) < 0)
        return;
    atomic_store(&outbox_memory(sender->outbox)->lost_chain_ms, chunk.chain_ms);
    if (!TAKE_VALUE(stream->is_losing, true))
        log_warning("the recording has a gap, as the controller has taken none of it for so long");
}

/* Removes what is settled from the front of the queue. */
static void trim(struct sender *sender)
{
    struct stream *stream = &sender->stream;
    uint64_t appended = outbox_appended(sender->outbox, WATCH_QUEUE), settled = 0;
    for (uint64_t position = 0; read_next(sender, &position); settled = position) {
        if (stream->is_closed)
            continue;
        if (sender->entry.kind == ENTRY_PROGRESS) {
            if (position > stream->told_position)
                break;
        } else if (sender->entry.number >= stream->kept) {
            stream->kept = sender->entry.number;
            if (position + outbox_capacity_bytes(sender->outbox) / 2 >= appended)
                break;
            give_up_chunk(sender);
        }
    }
    if (settled > outbox_removed(sender->outbox, WATCH_QUEUE))
        outbox_remove(sender->outbox, WATCH_QUEUE, settled);
}

static int send_call(struct sender *sender, const char *method, const char *route,
                     const struct buffer *body, json_t **reply, struct error *err)
{
    AUTO_FREE char *id = http_escape(sender->stream.order, false);
    AUTO_FREE char *path = xasprintf(ROUTE_CAPTURES "%s%s", id, route);
    struct uplink_call call = { method,
                                path,
                                .body = buffer_text(body),
                                .body_size = body->size,
                                .is_hurried = true,
                                .keeps_its_replica = true };
    if (uplink_send(sender->uplink, &call, reply, err) == 0)
        return 0;
    if (err->kind == ERROR_INVALID)
        log_warning("the controller will not take this", "path", path, "error", err->message);
    return -1;
}

/* Consecutive chunks that the replica lacks. */
struct batch {
    struct buffer bytes;
    uint32_t first, count;
    uint64_t end_position;
    bool is_urgent;
};

static void batch_free(struct batch *batch)
{
    buffer_free(&batch->bytes);
}

static struct batch gather(struct sender *sender)
{
    struct stream *stream = &sender->stream;
    struct batch batch = { .first = MAX(stream->next, stream->kept),
                           .end_position = stream->sent_position };
    for (uint64_t position = batch.end_position; read_next(sender, &position);
         batch.end_position = position) {
        const struct outbox_entry *entry = &sender->entry;
        if (entry->kind == ENTRY_PROGRESS || entry->number < batch.first)
            continue;
        stream->end = MAX(stream->end, entry->number + 1);
        if (batch.count && (batch.bytes.size + entry->size > MAX_BATCH_BYTES ||
                            entry->number != batch.first + batch.count))
            break;
        /* Damage has taken those before it, and a replica must not wait for them. */
        if (!batch.count && entry->number > batch.first)
            stream->kept = batch.first = entry->number;
        buffer_append(&batch.bytes, sender->body.data, sender->body.size);
        batch.count++;
        batch.is_urgent |= entry->kind == ENTRY_URGENT_CHUNK;
    }
    return batch;
}

static uint32_t number_in(const json_t *reply, const char *key, uint32_t most)
{
    return (uint32_t)MIN(MAX(json_integer_at(reply, key), 0), most);
}

/* Returns 1 if there may be more to send at once. */
static int send_chunks(struct sender *sender, struct error *err)
{
    struct stream *stream = &sender->stream;
    if (stream->is_closed ||
        (!stream->awaits_store && clock_monotonic_ms() < stream->rests_until_ms))
        return 0;
    AUTO(batch_free) struct batch batch = gather(sender);
    if (!batch.count && (!stream->awaits_store || stream->kept >= stream->end))
        return 0;
    AUTO_FREE char *route = xasprintf(
        ROUTE_RECORDING "?stream=%.16s&kept=%" PRIu32 "&first=%" PRIu32 "%s", stream->id.hex,
        stream->kept, batch.first, batch.is_urgent || stream->awaits_store ? "&flush=true" : "");
    json_auto_t *reply = NULL;
    uint32_t end = batch.first + batch.count;
    if (send_call(sender, "PUT", route, &batch.bytes, &reply, err) < 0) {
        if (err->kind != ERROR_INVALID)
            return -1;
        stream->kept = end;
        return batch.count > 0;
    }
    stream->next = number_in(reply, "next", stream->end);
    stream->kept = MAX(stream->kept, number_in(reply, "stored", stream->end));
    stream->sent_position = stream->next >= end ? batch.end_position : 0;
    atomic_fetch_add(&outbox_memory(sender->outbox)->marks[WATCH_QUEUE].streamed_bytes,
                     stream->next > batch.first ? batch.bytes.size : 0);
    if (stream->next > batch.first)
        stream->is_losing = false;
    else if (stream->next == batch.first && batch.count)
        stream->rests_until_ms = clock_monotonic_ms() + NO_ROOM_PAUSE_MS;
    if (stream->awaits_store && (!stream->end_due_ms || stream->next != batch.first))
        stream->end_due_ms = clock_monotonic_ms() + END_PATIENCE_MS;
    return stream->next != batch.first && stream->next < stream->end;
}

/* Chunks may have come just before the end, so it waits for at least one more look at them. */
static bool may_end(struct stream *stream)
{
    return TAKE_VALUE(stream->awaits_store, true) &&
           (stream->kept >= stream->end ||
            (stream->end_due_ms && clock_monotonic_ms() >= stream->end_due_ms));
}

static int send_progress(struct sender *sender, struct error *err)
{
    struct stream *stream = &sender->stream;
    for (uint64_t position = stream->told_position;
         !stream->is_closed && read_next(sender, &position); stream->told_position = position) {
        if (sender->entry.kind != ENTRY_PROGRESS)
            continue;
        bool is_end = progress_is_end(&sender->body);
        if (is_end && !may_end(stream))
            return 0;
        if (send_call(sender, "POST", ROUTE_PROGRESS, &sender->body, NULL, err) < 0 &&
            err->kind != ERROR_INVALID)
            return -1;
        stream->is_closed = is_end;
    }
    return 0;
}

/* Begins another stream if the queue's first entry is of another order. */
static void follow_order(struct sender *sender)
{
    struct error none;
    if (outbox_read(sender->outbox, WATCH_QUEUE, &(uint64_t){ 0 }, &sender->entry, &sender->body,
                    &none) < 0 ||
        text_equal(sender->entry.order, sender->stream.order))
        return;
    sender->stream = (struct stream){ .id = digest_random() };
    memcpy(sender->stream.order, sender->entry.order, sizeof sender->stream.order);
    trim(sender);
}

static void *send_all(void *context)
{
    struct sender *sender = context;
    for (unsigned failures = 0;;) {
        follow_order(sender);
        /* Neither waits for the other: one needs the spool, and the other the API server. */
        struct error err;
        int more = send_chunks(sender, &err);
        bool has_failed = send_progress(sender, &err) < 0 || more < 0;
        /* Its end may have found no room in the outbox. */
        struct stream *stream = &sender->stream;
        stream->is_closed |= stream->has_successor && !stream->awaits_store && !has_failed && !more;
        trim(sender);
        failures = has_failed ? failures + 1 : 0;
        if (has_failed)
            uplink_pause(&err, failures, LONGEST_PAUSE_MS);
        else if (more)
            continue;
        else if ((stream->awaits_store || stream->is_closed) &&
                 outbox_waiting_bytes(sender->outbox, WATCH_QUEUE))
            cancel_sleep(NULL, END_CHECK_MS);
        else
            sem_wait(&sender->work);
    }
    return NULL;
}

sem_t *watch_delivery_start(struct outbox *outbox, struct uplink *uplink)
{
    struct sender *sender = xcalloc(1, sizeof *sender);
    *sender = (struct sender){ outbox, uplink };
    sem_init(&sender->work, 0, 0);
    thread_start("podprof-watch", send_all, sender);
    return &sender->work;
}
