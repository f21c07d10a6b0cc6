#include "agent/delivery.h"

#include "agent/shared_volume.h"
#include "agent/watch_delivery.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/thread.h"

#include <inttypes.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <string.h>

/* A queue is stuck once an entry has waited for one or two of these, with no byte moving. */
#define LAG_MS 750
#define TICK_MS 100
/* Short, because a pod that is ending has only seconds to deliver. */
#define LONGEST_PAUSE_MS SECOND_MS
/* For the store to put a large object together. */
#define COMMIT_WAIT_MS MINUTE_MS

enum destination {
    TO_STORE,
    TO_SPOOL,
    DESTINATIONS,
};

/* A thread that sends one queue to one destination. */
struct sender {
    struct queue *queue;
    enum destination destination;
    sem_t work;
    /* While it sends a slice, which can take minutes. Under the queue's lock. */
    struct cancel *cancel;
    uint64_t slice_end;
};

struct queue {
    struct outbox *outbox;
    struct uplink *uplink;
    unsigned number;
    struct queue_marks *marks;
    struct sender senders[DESTINATIONS];
    atomic_bool is_store_failing; /* the last slice was left to the spool */

    pthread_mutex_t lock;
    uint64_t hashed_end; /* of the slice that this is the checksum of */
    struct digest checksum;
};

/* An entry on its way. */
struct upload {
    struct outbox_entry entry;
    struct buffer body;
    uint64_t end; /* its position in the queue */
};

static void upload_free(struct upload *upload)
{
    buffer_free(&upload->body);
}

static int read_upload(struct queue *queue, uint64_t position, struct upload *upload,
                       struct error *err)
{
    upload->end = position;
    return outbox_read(queue->outbox, queue->number, &upload->end, &upload->entry, &upload->body,
                       err);
}

/* Whether the other sender, or the recorder, has settled the entry that ends here. */
static bool is_settled(const struct queue *queue, uint64_t end, bool is_slice)
{
    return end <= outbox_removed(queue->outbox, queue->number) ||
           (is_slice && end <= atomic_load(&queue->marks->released));
}

/* An open slice takes room in the volume even after it has been removed. */
static void cancel_settled_slices(struct queue *queue)
{
    pthread_mutex_lock(&queue->lock);
    for (struct sender *each = queue->senders; each < queue->senders + DESTINATIONS; each++)
        if (each->cancel && is_settled(queue, each->slice_end, true))
            cancel_set(each->cancel);
    pthread_mutex_unlock(&queue->lock);
}

static char *route_of(const struct outbox_entry *entry, enum destination destination)
{
    AUTO_FREE char *id = http_escape(entry->order, false);
    AUTO_FREE char *name = http_escape(entry->name, false);
    const char *copies = destination == TO_SPOOL ? ROUTE_COPIES : "";
    if (entry->kind == ENTRY_PROGRESS)
        return xasprintf(ROUTE_CAPTURES "%s" ROUTE_PROGRESS, id);
    if (entry->kind == ENTRY_SEGMENT)
        return xasprintf(ROUTE_CAPTURES "%s%s/segments/%" PRIu32, id, copies, entry->number);
    return xasprintf(ROUTE_CAPTURES "%s%s/files/%s", id, copies, name);
}

/* Tries until the controller has taken or refused it, or it is settled otherwise. Returns whether
 * the controller took it. */
static bool insist(const struct sender *sender, const struct upload *upload,
                   const struct uplink_call *call)
{
    const struct queue *queue = sender->queue;
    struct error err;
    for (unsigned failures = 1; !is_settled(queue, upload->end, call->file); failures++) {
        if (uplink_send(queue->uplink, call, NULL, &err) == 0)
            return true;
        if (cancel_is_set(call->cancel))
            break;
        error_add_context(&err, "%s", call->path);
        if (err.kind == ERROR_INVALID) {
            if (sender->destination == TO_STORE)
                log_warning("the controller will not take this", "error", err.message);
            break;
        }
        uplink_pause(&err, failures,
                     sender->destination == TO_STORE ? LONGEST_PAUSE_MS : LONGEST_PAUSE_MS / 2);
    }
    return false;
}

static bool put(const struct sender *sender, const struct upload *upload,
                const struct digest *checksum, struct uplink_call call)
{
    AUTO_FREE char *header = xasprintf(HEADER_CHECKSUM ": %s", checksum->hex);
    call.method = "PUT";
    call.header = header;
    bool is_taken = insist(sender, upload, &call);
    if (sender->destination == TO_STORE)
        atomic_store(&sender->queue->is_store_failing, call.file && !is_taken);
    return is_taken;
}

/* Hashes a slice once for both senders, unless they reach it together. */
static int checksum_slice(struct queue *queue, uint64_t end, const struct file_body *file,
                          struct digest *checksum, struct error *err)
{
    pthread_mutex_lock(&queue->lock);
    bool is_known = queue->hashed_end == end;
    *checksum = queue->checksum;
    pthread_mutex_unlock(&queue->lock);
    if (is_known)
        return 0;
    if (file_body_checksum(file, checksum, err) < 0)
        return -1;
    pthread_mutex_lock(&queue->lock);
    queue->hashed_end = end;
    queue->checksum = *checksum;
    pthread_mutex_unlock(&queue->lock);
    return 0;
}

static void set_cancel(struct sender *sender, struct cancel *cancel, uint64_t slice_end)
{
    pthread_mutex_lock(&sender->queue->lock);
    cancel_free(sender->cancel);
    sender->cancel = cancel;
    sender->slice_end = slice_end;
    pthread_mutex_unlock(&sender->queue->lock);
}

/* A slice that does not arrive is a finding of the report. */
static void send_slice(struct sender *sender, const struct upload *upload, const char *route)
{
    struct queue *queue = sender->queue;
    struct error err;
    AUTO_CLOSE int fd = shared_volume_open(buffer_text(&upload->body), &err);
    struct file_body file = { fd, upload->entry.slice_size, &queue->marks->streamed_bytes };
    struct digest checksum;
    if (fd < 0 || checksum_slice(queue, upload->end, &file, &checksum, &err) < 0) {
        if (!is_settled(queue, upload->end, true))
            log_warning("a slice cannot be read", "path", route, "error", err.message);
        return;
    }
    struct cancel *cancel = cancel_new();
    set_cancel(sender, cancel, upload->end);
    bool is_taken = put(sender, upload, &checksum,
                        (struct uplink_call){ .path = route,
                                              .body_size = file.size,
                                              .wait_ms = COMMIT_WAIT_MS,
                                              .file = &file,
                                              .cancel = cancel });
    set_cancel(sender, NULL, 0);
    if (is_taken && sender->destination == TO_SPOOL)
        atomic_store(&queue->marks->spooled, upload->end);
}

static struct uplink_call call_for(const struct sender *sender, const struct upload *upload,
                                   const char *route)
{
    return (struct uplink_call){ "POST", route, .body = upload->body.data,
                                 .body_size = upload->body.size,
                                 .is_hurried = sender->destination == TO_SPOOL };
}

static void send_upload(struct sender *sender, const struct upload *upload)
{
    AUTO_FREE char *route = route_of(&upload->entry, sender->destination);
    struct uplink_call call = call_for(sender, upload, route);
    if (upload->entry.kind == ENTRY_PROGRESS) {
        insist(sender, upload, &call);
    } else if (upload->entry.kind == ENTRY_SLICE) {
        send_slice(sender, upload, route);
    } else {
        struct digest checksum = digest_sha256(call.body, call.body_size);
        put(sender, upload, &checksum, call);
    }
}

/* Returns false if nothing waits. */
static bool store_next(struct sender *sender)
{
    struct queue *queue = sender->queue;
    AUTO(upload_free) struct upload upload = { 0 };
    struct error err;
    if (read_upload(queue, 0, &upload, &err) == 0) {
        send_upload(sender, &upload);
    } else if (err.kind == ERROR_EMPTY) {
        return false;
    } else {
        log_error("what waited to be sent is lost", "error", err.message);
        upload.end = outbox_appended(queue->outbox, queue->number);
    }
    outbox_remove(queue->outbox, queue->number, upload.end);
    cancel_settled_slices(queue);
    return true;
}

static void *send_to_store(void *context)
{
    struct sender *sender = context;
    for (;;)
        if (!store_next(sender))
            sem_wait(&sender->work);
    return NULL;
}

/* A capture's end would close it to the outbox's own copy. Its other progress needs the API server,
 * for which data must not wait, and so gets one try. */
static void copy_upload(struct sender *sender, const struct upload *upload)
{
    if (upload->entry.kind != ENTRY_PROGRESS) {
        send_upload(sender, upload);
    } else if (!progress_is_end(&upload->body)) {
        AUTO_FREE char *route = route_of(&upload->entry, TO_SPOOL);
        struct uplink_call call = call_for(sender, upload, route);
        struct error ignored;
        uplink_send(sender->queue->uplink, &call, NULL, &ignored);
    }
    atomic_fetch_add(&sender->queue->marks->streamed_bytes, upload->entry.size);
}

/* The pod is ending, and the controller has all data up to `copied`: the capture can end. */
static void hand_over(struct sender *sender, uint64_t copied)
{
    struct queue *queue = sender->queue;
    AUTO(upload_free) struct upload upload = { 0 };
    struct error none;
    while (read_upload(queue, atomic_load(&queue->marks->handed_over), &upload, &none) == 0 &&
           upload.end <= copied) {
        if (upload.entry.kind == ENTRY_PROGRESS)
            send_upload(sender, &upload);
        atomic_store(&queue->marks->handed_over, upload.end);
    }
}

static bool becomes_stuck(struct queue *queue)
{
    if (atomic_load(&queue->is_store_failing))
        return true;
    uint64_t due = outbox_appended(queue->outbox, queue->number);
    uint64_t streamed_bytes = atomic_load(&queue->marks->streamed_bytes);
    cancel_sleep(NULL, LAG_MS);
    return outbox_removed(queue->outbox, queue->number) < due &&
           atomic_load(&queue->marks->streamed_bytes) == streamed_bytes;
}

/* Until the store has caught up. */
static void copy_ahead(struct sender *sender, uint64_t *copied)
{
    struct queue *queue = sender->queue;
    while (outbox_waiting_bytes(queue->outbox, queue->number)) {
        AUTO(upload_free) struct upload upload = { 0 };
        struct error none;
        bool is_new = read_upload(queue, *copied, &upload, &none) == 0;
        cancel_settled_slices(queue);
        if (is_new) {
            copy_upload(sender, &upload);
            *copied = upload.end;
            continue;
        }
        if (atomic_load(&outbox_memory(queue->outbox)->is_pod_ending))
            hand_over(sender, *copied);
        cancel_sleep(NULL, TICK_MS);
    }
}

static void *send_to_spool(void *context)
{
    struct sender *sender = context;
    struct queue *queue = sender->queue;
    for (uint64_t copied = 0;;) {
        if (!outbox_waiting_bytes(queue->outbox, queue->number))
            sem_wait(&sender->work);
        else if (becomes_stuck(queue))
            copy_ahead(sender, &copied);
    }
    return NULL;
}

struct delivery {
    struct outbox *outbox;
    struct uplink *uplink;
    struct queue *queues[CAPTURE_QUEUES]; /* NULL until first used, like the next */
    sem_t *watch_work;
};

static struct queue *queue_start(const struct delivery *delivery, unsigned number)
{
    struct queue *queue = xcalloc(1, sizeof *queue);
    queue->outbox = delivery->outbox;
    queue->uplink = delivery->uplink;
    queue->number = number;
    queue->marks = &outbox_memory(delivery->outbox)->marks[number];
    pthread_mutex_init(&queue->lock, NULL);
    for (enum destination to = 0; to < DESTINATIONS; to++) {
        queue->senders[to] = (struct sender){ queue, to };
        sem_init(&queue->senders[to].work, 0, 0);
    }
    thread_start("podprof-upload", send_to_store, &queue->senders[TO_STORE]);
    thread_start("podprof-copy", send_to_spool, &queue->senders[TO_SPOOL]);
    return queue;
}

static void wake(sem_t *work)
{
    int pending = 0;
    if (sem_getvalue(work, &pending) == 0 && pending <= 0)
        sem_post(work);
}

static void wake_watch(struct delivery *delivery)
{
    if (!outbox_waiting_bytes(delivery->outbox, WATCH_QUEUE))
        return;
    if (!delivery->watch_work)
        delivery->watch_work = watch_delivery_start(delivery->outbox, delivery->uplink);
    wake(delivery->watch_work);
}

static void *dispatch(void *context)
{
    struct delivery *delivery = context;
    for (;; outbox_await(delivery->outbox)) {
        wake_watch(delivery);
        for (unsigned number = 0; number < CAPTURE_QUEUES; number++) {
            if (!outbox_waiting_bytes(delivery->outbox, number))
                continue;
            if (!delivery->queues[number])
                delivery->queues[number] = queue_start(delivery, number);
            for (enum destination to = 0; to < DESTINATIONS; to++)
                wake(&delivery->queues[number]->senders[to].work);
        }
    }
    return NULL;
}

void delivery_start(struct outbox *outbox, struct uplink *uplink)
{
    struct delivery *delivery = xcalloc(1, sizeof *delivery);
    *delivery = (struct delivery){ outbox, uplink };
    thread_start("podprof-queues", dispatch, delivery);
}
