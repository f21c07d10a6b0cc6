#include "collector/open_packs.h"

#include "api/capture.h"
#include "api/recording.h"
#include "api/watch.h"
#include "base/clock.h"
#include "base/digest.h"
#include "base/text.h"
#include "collector/namespace_quota.h"
#include "collector/recording_status.h"
#include "collector/spool.h"
#include "conversion/capture_context.h"
#include "kube/queue.h"
#include "profile/recording_pack.h"
#include "report/report.h"

#include <inttypes.h>
#include <pthread.h>
#include <sys/param.h>
#include <uthash.h>

#define THREADS 8
#define PACK_MS MINUTE_MS
/* However often an agent asks. */
#define SHORTEST_PACK_MS (SECOND_MS / 2)
/* How long a flush waits for the seconds that it asks for. */
#define FLUSH_PATIENCE_MS (3 * SECOND_MS)
#define LONGEST_PAUSE_MS (10 * SECOND_MS)
/* By then the agent has gone, or talks to another replica. */
#define IDLE_MS (2 * MINUTE_MS)
/* `keep` would never reach a pack from the far future. */
#define MAX_CLOCK_LEAD_MS DAY_MS

/* One watch. Its times are monotonic unless they say otherwise. */
struct run {
    char *uid;
    json_t *watch;  /* as last seen */
    char *folder;   /* in the spool */
    json_t *sealed; /* [key, size] of each file that waits for the store, oldest first */
    bool has_context;

    char stream[STREAM_ID_SIZE];
    uint64_t next, sealed_next, stored;
    int64_t heard_ms;

    struct recording_pack pack; /* the open one, if it has a size */
    uint64_t size;
    int64_t due_ms;
    int64_t sealed_ms;

    int64_t covered_ms;  /* the end of the latest chunk, on the wall clock */
    int64_t answered_ms; /* the last flush that was served, on the wall clock */
    int64_t flush_due_ms;
    unsigned failures;
    int64_t retry_ms;

    int64_t day_ms; /* since then it has taken the next */
    uint64_t day_bytes;
    UT_hash_handle hh;
};

struct open_packs {
    const struct collector *collector;
    struct digest id;         /* keeps its folders apart from those that the spool has recovered */
    struct work_queue *queue; /* by a watch's UID */
    pthread_mutex_t lock;
    struct run *runs; /* only its own work removes one */
};

static struct run *run_of(struct open_packs *packs, json_t *watch)
{
    const char *uid = json_text_at(watch, "metadata", "uid");
    struct run *run = NULL;
    HASH_FIND_STR(packs->runs, uid, run);
    if (!run) {
        AUTO_FREE char *folder = recording_folder(watch);
        run = xcalloc(1, sizeof *run);
        run->uid = xstrdup(uid);
        run->folder = xasprintf("%s/~%s.%.8s/%s", json_text_at(watch, "metadata", "namespace"), uid,
                                packs->id.hex, folder);
        run->sealed = json_array();
        HASH_ADD_STR(packs->runs, uid, run);
        work_queue_add_after(packs->queue, uid, IDLE_MS);
    }
    json_decref(TAKE_VALUE(run->watch, json_incref(watch)));
    return run;
}

static void run_free(struct run *run)
{
    json_decref(run->watch);
    json_decref(run->sealed);
    free(run->folder);
    free(run->uid);
    free(run);
}

static char *key_of(const struct run *run, const struct recording_pack *pack)
{
    AUTO_FREE char *name = recording_pack_name(pack);
    return xasprintf("%s/%s", run->folder, name);
}

static void add_sealed(struct run *run, const char *key, uint64_t size)
{
    json_array_append_new(run->sealed, json_pack("[sI]", key, (json_int_t)size));
}

static void seal(struct run *run)
{
    if (!run->size)
        return;
    AUTO_FREE char *key = key_of(run, &run->pack);
    add_sealed(run, key, TAKE_VALUE(run->size, 0));
    run->pack = (struct recording_pack){ 0 };
    run->sealed_next = run->next;
    run->sealed_ms = clock_monotonic_ms();
}

/* It goes through the spool too, so that no pack reaches the store without it. */
static int add_context(struct open_packs *packs, struct run *run, struct error *err)
{
    struct status status = status_of(run->watch);
    AUTO_FREE char *text = capture_context(run->watch, &status);
    AUTO_FREE char *key = xasprintf("%s/" REPORT_CONTEXT, run->folder);
    if (!text)
        return error_set(err, ERROR_CORRUPT, "the Capture's status lacks its pod");
    if (spool_append(packs->collector->spool, NULL, 0, key, text, strlen(text), err) < 0)
        return -1;
    add_sealed(run, key, strlen(text));
    run->has_context = true;
    return 0;
}

static void make_due(struct open_packs *packs, struct run *run, int64_t due_ms)
{
    run->due_ms = due_ms;
    work_queue_add_after(packs->queue, run->uid, MAX(due_ms - clock_monotonic_ms(), 0));
}

static int append(struct open_packs *packs, struct run *run, const char *bytes, size_t size,
                  struct error *err)
{
    if (run->size + size > RECORDING_PACK_MAX_SIZE) {
        seal(run);
        work_queue_add(packs->queue, run->uid);
    }
    struct watch_options options = watch_default();
    watch_from_spec(json_at(run->watch, "spec"), &options, err);
    struct recording_pack longer = run->pack;
    longer.keep_ms = options.keep_ms;
    if ((!run->has_context && add_context(packs, run, err) < 0) ||
        recording_pack_cover_all(&longer, bytes, size, err) < 0)
        return -1;
    AUTO_FREE char *key = key_of(run, &run->pack), *new_key = key_of(run, &longer);
    if (spool_append(packs->collector->spool, key, run->size, new_key, bytes, size, err) < 0)
        return -1;
    if (!run->size)
        make_due(packs, run, clock_monotonic_ms() + PACK_MS);
    run->pack = longer;
    run->size += size;
    run->day_bytes += size;
    run->covered_ms = longer.to_ms;
    return 0;
}

static int check_daily_quota(const struct open_packs *packs, struct run *run, struct error *err)
{
    if (!run->day_ms || clock_monotonic_ms() >= run->day_ms + DAY_MS) {
        run->day_ms = clock_monotonic_ms();
        run->day_bytes = 0;
    }
    int64_t quota = packs->collector->capture_quota_bytes;
    if (run->day_bytes < (uint64_t)quota)
        return 0;
    return error_set(err, ERROR_OVER_QUOTA,
                     "the watch has reached its quota of %" PRId64 " bytes a day", quota);
}

/* Where the chunks from `number` on begin in the offer, and the number after its last. */
static int find_chunk(const struct chunk_offer *offer, uint64_t number, size_t *offset,
                      uint64_t *end, struct error *err)
{
    const struct buffer *bytes = offer->chunks;
    struct chunk chunk;
    *offset = 0;
    *end = offer->first;
    for (size_t at = 0; at < bytes->size; at += chunk.size) {
        if (chunk_open(bytes->data + at, bytes->size - at, &chunk, err) < 0) {
            err->kind = ERROR_INVALID;
            return -1;
        }
        if (MAX(chunk.end_ms, chunk.chain_ms) > clock_wall_ms() + MAX_CLOCK_LEAD_MS)
            return error_invalid(err, "the node's clock is over a day ahead of the controller's");
        if ((*end)++ < number)
            *offset = at + chunk.size;
    }
    return 0;
}

/* What keeps chunks out, by the field of the status that tells it. */
enum obstacle {
    OBSTACLE_NAMESPACE_QUOTA,
    OBSTACLE_QUOTA,
    OBSTACLE_SPOOL,
    OBSTACLE_NONE,
};

static void publish_obstacle(const struct collector *collector, const json_t *watch,
                             enum obstacle obstacle, const struct error *why)
{
    const struct status_part fields[] = { STATUS_PART(recording.namespace_quota_error),
                                          STATUS_PART(recording.quota_error),
                                          STATUS_PART(recording.spool_error) };
    struct status status = status_of(watch);
    for (enum obstacle each = 0; each < OBSTACLE_NONE; each++)
        if (status_has(&status, fields[each]) != (each == obstacle))
            recording_status_problem(collector, watch, fields[each],
                                     each == obstacle ? why->message : NULL);
}

static enum obstacle take(struct open_packs *packs, struct run *run, const char *bytes, size_t size,
                          struct error *why)
{
    if (namespace_quota_check_watch(packs->collector->namespace_quota,
                                    json_text_at(run->watch, "metadata", "namespace"), why) < 0)
        return OBSTACLE_NAMESPACE_QUOTA;
    if (check_daily_quota(packs, run, why) < 0)
        return OBSTACLE_QUOTA;
    return append(packs, run, bytes, size, why) < 0 ? OBSTACLE_SPOOL : OBSTACLE_NONE;
}

/* The time up to which a flush is asked for and not yet served, or 0. */
static int64_t asked_flush_ms(const json_t *watch, int64_t answered_ms)
{
    struct status_recording recording = status_of(watch).recording;
    return recording.flush_ms > MAX(recording.flushed_ms, answered_ms) ? recording.flush_ms : 0;
}

int open_packs_add(struct open_packs *packs, json_t *watch, const struct chunk_offer *offer,
                   struct chunk_receipt *receipt, struct error *err)
{
    pthread_mutex_lock(&packs->lock);
    struct run *run = run_of(packs, watch);
    run->heard_ms = clock_monotonic_ms();
    if (!text_equal(run->stream, offer->stream)) {
        snprintf(run->stream, sizeof run->stream, "%s", offer->stream);
        run->next = run->sealed_next = run->stored = 0;
    }
    run->next = MAX(run->next, offer->kept);
    size_t offset = 0;
    uint64_t end = 0;
    int result = find_chunk(offer, run->next, &offset, &end, err);
    bool is_new = result == 0 && offer->first <= run->next && end > run->next;
    enum obstacle obstacle = OBSTACLE_NONE;
    if (is_new)
        obstacle =
            take(packs, run, offer->chunks->data + offset, offer->chunks->size - offset, err);
    if (is_new && obstacle == OBSTACLE_NONE)
        run->next = end;
    if (offer->is_urgent && run->size && run->due_ms > run->sealed_ms + SHORTEST_PACK_MS)
        make_due(packs, run, run->sealed_ms + SHORTEST_PACK_MS);
    if (asked_flush_ms(watch, run->answered_ms))
        work_queue_add(packs->queue, run->uid);
    *receipt = (struct chunk_receipt){ run->next, run->stored };
    pthread_mutex_unlock(&packs->lock);
    if (is_new)
        publish_obstacle(packs->collector, watch, obstacle, err);
    return result;
}

/* Returns whether the watch is still open. */
static bool refresh(const struct open_packs *packs, struct run *run)
{
    json_auto_t *captures = capture_cache_of_pod(packs->collector->cache,
                                                 json_text_at(run->watch, "metadata", "namespace"),
                                                 json_text_at(run->watch, "spec", "podName"), NULL);
    size_t index;
    json_t *capture;
    json_array_foreach(captures, index, capture) {
        if (text_equal(json_text_at(capture, "metadata", "uid"), run->uid)) {
            json_decref(TAKE_VALUE(run->watch, json_incref(capture)));
            return capture_is_open(capture);
        }
    }
    return false;
}

/* What one piece of work takes to the store, away from the lock. */
struct delivery {
    json_t *watch;
    json_t *files;
    char stream[STREAM_ID_SIZE];
    uint64_t next;
    int64_t flush_ms; /* that it serves, or 0 */
    bool is_open;
    bool has_failed_before;
};

static void delivery_free(struct delivery *delivery)
{
    json_decref(delivery->watch);
    json_decref(delivery->files);
}

/* A replica that the agent has left must not answer for the one that it has gone to, so without
 * the seconds that are asked for, only one that holds something does. */
static int64_t flush_to_serve(struct run *run, int64_t now_ms)
{
    int64_t asked_ms = asked_flush_ms(run->watch, run->answered_ms);
    if (asked_ms && run->covered_ms >= asked_ms)
        return asked_ms;
    if (!asked_ms || (!run->size && !json_array_size(run->sealed)))
        run->flush_due_ms = 0;
    else if (!run->flush_due_ms)
        run->flush_due_ms = now_ms + FLUSH_PATIENCE_MS;
    return run->flush_due_ms && now_ms >= run->flush_due_ms ? asked_ms : 0;
}

static struct delivery plan(const struct open_packs *packs, struct run *run)
{
    int64_t now_ms = clock_monotonic_ms();
    struct delivery delivery = { .is_open = refresh(packs, run),
                                 .has_failed_before = run->failures > 0 };
    delivery.flush_ms = flush_to_serve(run, now_ms);
    if (!delivery.is_open || delivery.flush_ms || now_ms >= run->due_ms)
        seal(run);
    delivery.watch = json_incref(run->watch);
    delivery.files = json_copy(run->sealed);
    delivery.next = run->sealed_next;
    memcpy(delivery.stream, run->stream, sizeof delivery.stream);
    return delivery;
}

/* Returns how many of its files the store has taken. */
static size_t deliver(const struct collector *collector, const struct delivery *delivery)
{
    const json_t *watch = delivery->watch;
    struct status_part problem = STATUS_PART(recording.store_error);
    struct error err;
    size_t index;
    json_t *file;
    json_array_foreach(delivery->files, index, file) {
        uint64_t size = (uint64_t)json_integer_value(json_array_get(file, 1));
        if (spool_pass_on(collector->spool, json_string_value(json_array_get(file, 0)), size,
                          collector->store, &err) < 0) {
            if (err.kind != ERROR_CANCELED)
                recording_status_problem(collector, watch, problem, err.message);
            return index;
        }
        namespace_quota_note_stored(collector->namespace_quota,
                                    json_text_at(watch, "metadata", "namespace"), size);
    }
    /* The cache no longer tells what an ended watch's status holds. */
    if (delivery->has_failed_before)
        recording_status_patch(collector, watch, status_patch_removing(problem));
    else if (index > 0)
        recording_status_problem(collector, watch, problem, NULL);
    if (delivery->flush_ms)
        recording_status_patch(
            collector, watch,
            status_patch(&(struct status){ .recording.flushed_ms = delivery->flush_ms }));
    return index;
}

static void settle(struct open_packs *packs, struct run *run, const struct delivery *delivery,
                   size_t delivered)
{
    int64_t now_ms = clock_monotonic_ms();
    for (size_t i = 0; i < delivered; i++)
        json_array_remove(run->sealed, 0);
    if (delivered < json_array_size(delivery->files)) {
        run->retry_ms = now_ms + backoff_ms(++run->failures, 200, LONGEST_PAUSE_MS);
        work_queue_add_after(packs->queue, run->uid, run->retry_ms - now_ms);
        return;
    }
    run->failures = 0;
    if (text_equal(run->stream, delivery->stream))
        run->stored = delivery->next;
    if (delivery->flush_ms) {
        run->answered_ms = delivery->flush_ms;
        run->flush_due_ms = 0;
    }
    int64_t idle_ms = delivery->is_open ? run->heard_ms + IDLE_MS : now_ms;
    if (!run->size && !json_array_size(run->sealed) && now_ms >= idle_ms) {
        HASH_DEL(packs->runs, run);
        run_free(run);
        return;
    }
    int64_t next_ms = MIN(run->size ? run->due_ms : idle_ms, run->flush_due_ms ?: INT64_MAX);
    work_queue_add_after(packs->queue, run->uid, MAX(next_ms - now_ms, 0));
}

static int work(void *context, const char *uid, struct error *err)
{
    (void)err;
    struct open_packs *packs = context;
    struct run *run = NULL;
    pthread_mutex_lock(&packs->lock);
    HASH_FIND_STR(packs->runs, uid, run);
    int64_t pause_ms = run ? run->retry_ms - clock_monotonic_ms() : 0;
    AUTO(delivery_free) struct delivery delivery = { 0 };
    if (pause_ms > 0)
        work_queue_add_after(packs->queue, uid, pause_ms);
    else if (run)
        delivery = plan(packs, run);
    pthread_mutex_unlock(&packs->lock);
    if (!delivery.watch)
        return 0;
    size_t delivered = deliver(packs->collector, &delivery);
    pthread_mutex_lock(&packs->lock);
    settle(packs, run, &delivery, delivered);
    pthread_mutex_unlock(&packs->lock);
    return 0;
}

void open_packs_note_capture(struct open_packs *packs, const json_t *capture, bool deleted)
{
    if (capture_is_watch(capture) &&
        (deleted || !capture_is_open(capture) || asked_flush_ms(capture, 0)))
        work_queue_add(packs->queue, json_text_at(capture, "metadata", "uid"));
}

struct open_packs *open_packs_start(const struct collector *collector)
{
    struct open_packs *packs = xcalloc(1, sizeof *packs);
    packs->collector = collector;
    packs->id = digest_random();
    pthread_mutex_init(&packs->lock, NULL);
    packs->queue = work_queue_new(&(struct work_queue_config){ "packs", THREADS, work, packs });
    work_queue_start(packs->queue);
    return packs;
}

void open_packs_stop(struct open_packs *packs)
{
    if (!packs)
        return;
    work_queue_stop(packs->queue);
    work_queue_free(packs->queue);
    struct run *run = packs->runs;
    HASH_CLEAR(hh, packs->runs);
    while (run) {
        struct run *next = run->hh.next;
        if (run->size || json_array_size(run->sealed))
            spool_keep_handed(packs->collector->spool, run->folder);
        run_free(run);
        run = next;
    }
    pthread_mutex_destroy(&packs->lock);
    free(packs);
}
