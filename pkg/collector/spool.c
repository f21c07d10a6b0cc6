#include "collector/spool.h"

#include "api/capture.h"
#include "api/recording.h"
#include "api/resources.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "collector/recording_status.h"
#include "kube/queue.h"
#include "report/report.h"

#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <string.h>
#include <sys/param.h>

/* A file is FORMAT/NAMESPACE/POD/KEY, where KEY is its place in the store. */
#define FORMAT_FOLDER "v1"
#define THREADS 4
#define BLOCK_BYTES 4096
#define CLOSING_TICK_MS 250

struct spool {
    const struct collector *collector;
    const char *holder;
    char *folder;
    int64_t limit_bytes;
    struct handover_config handover;
    /* Stores of its own, which work on after the controller's calls were cancelled. */
    struct cancel *abort;
    struct store *disk;
    struct store *store;
    struct work_queue *pods; /* by NAMESPACE/POD */
    atomic_bool closing;

    pthread_mutex_t removing; /* taken before `lock` */
    pthread_mutex_t lock;
    int64_t bytes;
    json_t *bytes_by_namespace;
};

static char *pod_key(const json_t *capture)
{
    return xasprintf("%s/%s", json_text_at(capture, "metadata", "namespace"),
                     json_text_at(capture, "spec", "podName"));
}

static char *namespace_of(const char *key)
{
    return xstrndup(key, strcspn(key, "/"));
}

/* What follows NAMESPACE/POD/, or NULL. */
static const char *key_in_store(const char *key)
{
    const char *slash = strchr(key, '/');
    slash = slash ? strchr(slash + 1, '/') : NULL;
    return slash ? slash + 1 : NULL;
}

/* NAMESPACE/POD of a key that has a key_in_store. */
static char *pod_of(const char *key)
{
    return xstrndup(key, (size_t)(key_in_store(key) - key - 1));
}

static json_t *captures_of(const struct spool *spool, const char *pod)
{
    AUTO_FREE char *namespace_name = namespace_of(pod);
    return capture_cache_of_pod(spool->collector->cache, namespace_name, strchr(pod, '/') + 1,
                                NULL);
}

static bool is_file_of(const char *key, const json_t *capture)
{
    AUTO_FREE char *folder = capture_folder(capture);
    return text_after(text_after(key_in_store(key), folder), "/");
}

static int64_t room_for(uint64_t size)
{
    return (int64_t)MAX(size, BLOCK_BYTES);
}

/* Returns whether it is within the limit. A namespace may hold only as much as stays free, so that
 * none can shut out the others. */
static bool count(struct spool *spool, const char *key, int64_t bytes)
{
    AUTO_FREE char *name = namespace_of(key);
    pthread_mutex_lock(&spool->lock);
    int64_t own = json_integer_at(spool->bytes_by_namespace, name) + bytes;
    if (own)
        json_object_set_new(spool->bytes_by_namespace, name, json_integer(own));
    else
        json_object_del(spool->bytes_by_namespace, name);
    spool->bytes += bytes;
    bool fits = own <= spool->limit_bytes - spool->bytes;
    pthread_mutex_unlock(&spool->lock);
    return fits;
}

int64_t spool_bytes(struct spool *spool)
{
    pthread_mutex_lock(&spool->lock);
    int64_t bytes = spool->bytes;
    pthread_mutex_unlock(&spool->lock);
    return bytes;
}

const char *spool_holder(const struct spool *spool)
{
    return spool->holder;
}

static bool is_marked(const struct spool *spool, const json_t *capture)
{
    return json_at(status_of(capture).recording.held_by, spool->holder);
}

static json_t *mark(const struct spool *spool, json_t *value)
{
    json_auto_t *held_by = json_pack("{so}", spool->holder, value);
    return status_patch(&(struct status){ .recording.held_by = held_by });
}

static void ensure_marked(const struct spool *spool, const json_t *capture)
{
    if (!is_marked(spool, capture))
        recording_status_patch(spool->collector, capture, mark(spool, json_true()));
}

/* A mark stays while its Capture is open, or a slow store would cost two writes a segment. */
static int unmark_closed(const struct spool *spool, const json_t *captures, struct error *err)
{
    size_t index;
    json_t *capture;
    json_array_foreach(captures, index, capture)
        if (is_marked(spool, capture) && !capture_is_open(capture) &&
            recording_status_write(spool->collector, capture, mark(spool, json_null()), err) < 0)
            return -1;
    return 0;
}

/* While the spool closes, the store and another replica may both have taken the file. */
static int remove_file(struct spool *spool, const char *key, uint64_t size, struct error *err)
{
    AUTO_FREE char *path = xasprintf("%s/%s", spool->folder, key);
    pthread_mutex_lock(&spool->removing);
    bool counted = access(path, F_OK) == 0;
    int result = store_delete(spool->disk, key, err);
    if (result == 0 && counted)
        spool_release(spool, key, size);
    pthread_mutex_unlock(&spool->removing);
    return result;
}

int spool_pass_on(struct spool *spool, const char *key, uint64_t size, struct store *store,
                  struct error *err)
{
    struct store_object object = { key_in_store(key), report_content_type(key), size,
                                   .write_once = true };
    if (store_copy(spool->disk, key, store, &object, err) < 0 && err->kind != ERROR_EXISTS)
        return -1;
    return remove_file(spool, key, size, err);
}

static int pass_on_file(void *context, const char *key, uint64_t size, struct error *err)
{
    struct spool *spool = context;
    return spool_pass_on(spool, key, size, spool->store, err);
}

static int pass_on_pod(void *context, const char *key, struct error *err)
{
    struct spool *spool = context;
    /* Read first: a Capture that is closed by now gets no file that the listing could miss. */
    json_auto_t *captures = captures_of(spool, key);
    if (store_list(spool->disk, key, pass_on_file, spool, err) == 0)
        return atomic_load(&spool->closing) ? 0 : unmark_closed(spool, captures, err);
    if (atomic_load(&spool->closing))
        return -1;
    /* The API server may have been away when a file came. */
    size_t index;
    json_t *capture;
    json_array_foreach(captures, index, capture)
        ensure_marked(spool, capture);
    return -1;
}

static int recover_file(void *context, const char *key, uint64_t size, struct error *err)
{
    (void)err;
    struct spool *spool = context;
    if (!key_in_store(key))
        return 0;
    AUTO_FREE char *pod = pod_of(key);
    count(spool, key, room_for(size));
    work_queue_add(spool->pods, pod);
    return 0;
}

static void spool_free(struct spool *spool)
{
    cancel_set(spool->abort);
    work_queue_stop(spool->pods);
    work_queue_free(spool->pods);
    store_free(spool->disk);
    store_free(spool->store);
    cancel_free(spool->abort);
    json_decref(spool->bytes_by_namespace);
    pthread_mutex_destroy(&spool->removing);
    pthread_mutex_destroy(&spool->lock);
    free(spool->folder);
    free(spool);
}

int spool_open(const struct spool_config *config, const struct collector *collector,
               struct spool **out, struct error *err)
{
    struct spool *spool = xcalloc(1, sizeof *spool);
    spool->collector = collector;
    spool->holder = config->holder;
    spool->folder = xasprintf("%s/" FORMAT_FOLDER, config->folder);
    spool->limit_bytes = config->limit_bytes;
    spool->handover = config->handover;
    spool->abort = cancel_new();
    spool->pods =
        work_queue_new(&(struct work_queue_config){ "spool", THREADS, pass_on_pod, spool });
    spool->bytes_by_namespace = json_object();
    pthread_mutex_init(&spool->removing, NULL);
    pthread_mutex_init(&spool->lock, NULL);

    AUTO_FREE char *url = xasprintf("file://%s", spool->folder);
    struct store_config store = config->store;
    store.cancel = spool->abort;
    if (store_open(&store, &spool->store, err) < 0 ||
        store_open(&(struct store_config){ .url = url }, &spool->disk, err) < 0 ||
        store_list(spool->disk, "", recover_file, spool, err) < 0) {
        spool_free(spool);
        return error_wrap(err, "the spool");
    }
    work_queue_start(spool->pods);
    *out = spool;
    return 0;
}

struct closing {
    struct spool *spool;
    struct handover *handover;
    int64_t deadline_ms;
    json_t *marks; /* by a Capture's UID: how its heldBy must change */
};

/* Takes `value`. */
static void change_mark(const struct closing *closing, const char *key, const char *holder,
                        json_t *value)
{
    AUTO_FREE char *pod = pod_of(key);
    json_auto_t *captures = captures_of(closing->spool, pod);
    json_auto_t *taken = value;
    size_t index;
    json_t *capture;
    json_array_foreach(captures, index, capture) {
        json_auto_t *change =
            json_pack("{s{sO}}", json_text_at(capture, "metadata", "uid"), holder, taken);
        if (is_file_of(key, capture))
            json_object_update_recursive(closing->marks, change);
    }
}

static int hand_over_file(void *context, const char *key, uint64_t size, struct error *err)
{
    const struct closing *closing = context;
    int64_t left_ms = closing->deadline_ms - clock_monotonic_ms();
    if (left_ms <= 0)
        return error_set(err, ERROR_TIMEOUT, "the time to stop ran out");
    AUTO_FREE char *path = xasprintf("%s/%s", closing->spool->folder, key);
    AUTO_FREE char *receiver = NULL;
    if (!key_in_store(key))
        return 0;
    if (handover_send(closing->handover, key, path, left_ms, &receiver, err) < 0)
        return -1;
    change_mark(closing, key, closing->spool->holder, json_null());
    change_mark(closing, key, receiver, json_true());
    return remove_file(closing->spool, key, size, err);
}

static int note_left_file(void *context, const char *key, uint64_t size, struct error *err)
{
    (void)size, (void)err;
    const struct closing *closing = context;
    if (key_in_store(key))
        change_mark(closing, key, closing->spool->holder, json_true());
    return 0;
}

/* One patch names the receivers and drops this replica, so the leader never sees neither. A mark
 * stays only where files do, since the leader takes it for the cause of a gap. */
static void settle_marks(struct closing *closing)
{
    const struct spool *spool = closing->spool;
    struct error err;
    store_list(spool->disk, "", note_left_file, closing, &err);
    json_auto_t *captures = capture_cache_all(spool->collector->cache);
    size_t index;
    json_t *capture;
    json_array_foreach(captures, index, capture) {
        json_t *change = json_at(closing->marks, json_text_at(capture, "metadata", "uid"));
        if (!change && !is_marked(spool, capture))
            continue;
        json_t *patch = change ? status_patch(&(struct status){ .recording.held_by = change })
                               : mark(spool, json_null());
        if (resource_patch(spool->collector->quick_kube, &capture_resource, capture, "status",
                           KUBE_MERGE_PATCH, patch, NULL, &err) == 0 ||
            err.kind == ERROR_NOT_FOUND || err.kind == ERROR_CONFLICT || err.kind == ERROR_INVALID)
            continue;
        /* Each further try would cost its timeout, and the receivers mark what they hold. */
        log_warning("cannot note on the Captures who has their raw data", "error", err.message);
        return;
    }
}

void spool_close(struct spool *spool, int64_t patience_ms)
{
    if (!spool)
        return;
    atomic_store(&spool->closing, true);
    json_auto_t *marks = json_object();
    struct closing closing = { spool, handover_new(&spool->handover, spool->holder),
                               clock_monotonic_ms() + patience_ms, marks };
    /* The queue goes on offering the files to the store meanwhile. */
    struct error err = { 0 };
    while (spool_bytes(spool) && clock_monotonic_ms() < closing.deadline_ms)
        if (store_list(spool->disk, "", hand_over_file, &closing, &err) < 0 || spool_bytes(spool))
            cancel_sleep(NULL, CLOSING_TICK_MS);
    if (spool_bytes(spool))
        log_error("stopping with raw data that neither the store nor another replica has taken",
                  "error", err.message);
    cancel_set(spool->abort);
    settle_marks(&closing);
    handover_free(closing.handover);
    spool_free(spool);
}

int spool_begin(struct spool *spool, const json_t *capture, const struct store_object *object,
                struct store_writer **out, struct error *err)
{
    AUTO_FREE char *pod = pod_key(capture);
    AUTO_FREE char *key = xasprintf("%s/%s", pod, object->key);
    struct store_object copy = { key, NULL, object->size, .write_once = true };
    if (!count(spool, pod, room_for(object->size)))
        error_format(err, ERROR_NO_SPACE, SPOOL_FULL " of %" PRId64 " bytes", spool->limit_bytes);
    else if (store_writer_open(spool->disk, &copy, out, err) == 0)
        return 0;
    spool_release(spool, pod, object->size);
    return -1;
}

/* It is not synced, since the agent keeps its own copy until the store has one. */
static int append_file(const char *path, uint64_t size, const char *new_path, const void *bytes,
                       size_t length, struct error *err)
{
    AUTO_FREE char *folder = size ? NULL : xstrndup(path, (size_t)(strrchr(path, '/') - path));
    if (folder && file_make_folders(folder, err) < 0)
        return -1;
    AUTO_CLOSE int fd =
        open(path, O_WRONLY | O_APPEND | O_CLOEXEC | (size ? 0 : O_CREAT | O_EXCL), 0666);
    if (fd < 0)
        return error_errno(err, errno, "open a file of the spool");
    int result = file_write_fd(fd, bytes, length, err);
    if (result == 0 && rename(path, new_path) < 0)
        result = error_errno(err, errno, "rename a file of the spool");
    if (result < 0 && (size ? ftruncate(fd, (off_t)size) : unlink(path)) < 0)
        error_add_context(err, "a file is left damaged");
    return result;
}

int spool_append(struct spool *spool, const char *key, uint64_t size, const char *new_key,
                 const void *bytes, size_t length, struct error *err)
{
    int64_t growth = room_for(size + length) - (size ? room_for(size) : 0);
    AUTO_FREE char *path = xasprintf("%s/%s", spool->folder, size ? key : new_key);
    AUTO_FREE char *new_path = xasprintf("%s/%s", spool->folder, new_key);
    if (!count(spool, new_key, growth))
        error_format(err, ERROR_NO_SPACE, SPOOL_FULL " of %" PRId64 " bytes", spool->limit_bytes);
    else if (append_file(path, size, new_path, bytes, length, err) == 0)
        return 0;
    count(spool, new_key, -growth);
    return -1;
}

/* Only the spool's size counts here, as two replicas' shares of a namespace may come together. */
int spool_begin_handed(struct spool *spool, const char *key, uint64_t size,
                       struct store_writer **out, struct error *err)
{
    const char *stored = key_in_store(key);
    if (!stored ||
        (!capture_folder_of_key(stored, &(int64_t){ 0 }) && !recording_folder_of_key(stored)))
        return error_invalid(err, "that is not the key of a file in a spool");
    struct store_object copy = { key, NULL, size, .write_once = true };
    count(spool, key, room_for(size));
    if (spool_bytes(spool) > spool->limit_bytes)
        error_format(err, ERROR_NO_SPACE, "the spool of %s is full", spool->holder);
    else if (store_writer_open(spool->disk, &copy, out, err) == 0)
        return 0;
    spool_release(spool, key, size);
    return -1;
}

void spool_keep_handed(struct spool *spool, const char *key)
{
    AUTO_FREE char *pod = pod_of(key);
    json_auto_t *captures = captures_of(spool, pod);
    size_t index;
    json_t *capture;
    json_array_foreach(captures, index, capture)
        if (is_file_of(key, capture))
            ensure_marked(spool, capture);
    work_queue_add(spool->pods, pod);
}

void spool_release(struct spool *spool, const char *key, uint64_t size)
{
    count(spool, key, -room_for(size));
}

void spool_keep(struct spool *spool, const json_t *capture)
{
    ensure_marked(spool, capture);
    AUTO_FREE char *pod = pod_key(capture);
    work_queue_add(spool->pods, pod);
}

void spool_note_capture(struct spool *spool, const json_t *capture)
{
    if (!is_marked(spool, capture) || capture_phase(capture) != PHASE_CONVERTING)
        return;
    AUTO_FREE char *pod = pod_key(capture);
    work_queue_add(spool->pods, pod);
}
