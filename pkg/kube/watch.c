#include "kube/watch.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/thread.h"
#include "kube/call.h"
#include "kube/list.h"
#include "kube/watch_stream.h"

#include <stdatomic.h>

#define FIRST_PAUSE_MS 200
#define LONGEST_PAUSE_MS (10 * SECOND_MS)
#define MISSING_KIND_PAUSE_MS MINUTE_MS
/* A connection that lasted this long worked, however it ended. */
#define STEADY_MS (5 * SECOND_MS)

#define ACCEPT_METADATA                                                                            \
    "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json"

struct kube_watch {
    struct kube *kube;
    struct kube_watch_config config; /* its strings are not kept */
    char *path;                      /* with the selectors */
    struct cancel *stop;
    pthread_t thread;
    atomic_bool synced;

    /* The thread's own. */
    char *version; /* where to resume; NULL when a list is needed */
    unsigned failures;
    bool interrupted; /* the last connection ended in a failure */
    int64_t quiet_until_ms;
    bool warned;
};

static void on_item(void *context, json_t *object)
{
    const struct kube_watch *watch = context;
    watch->config.on_object(watch->config.context, object, false);
}

static int list(struct kube_watch *watch, struct error *err)
{
    const struct kube_watch_config *config = &watch->config;
    struct kube_listing listing = {
        .path = watch->path,
        .metadata_only = config->metadata_only,
        .on_item = on_item,
        .context = watch,
        .cancel = watch->stop,
    };
    if (config->on_list_begin)
        config->on_list_begin(config->context);
    if (kube_list(watch->kube, &listing, &watch->version, err) < 0 &&
        !(config->may_be_missing && err->kind == ERROR_NOT_FOUND)) {
        if (config->on_list_failure)
            config->on_list_failure(config->context, err);
        return -1;
    }
    if (config->on_list_end)
        config->on_list_end(config->context);
    atomic_store(&watch->synced, true);
    watch->interrupted = false;
    return 0;
}

static int on_data(void *context, const char *bytes, size_t size, struct error *err)
{
    return watch_stream_feed(context, bytes, size, err);
}

static int read_changes(const struct kube_watch *watch, struct watch_stream *stream,
                        struct error *err)
{
    int64_t renew_s = watch->config.renew_s ? watch->config.renew_s
                                            : backoff_ms(1, MINUTE_MS, MINUTE_MS) / SECOND_MS;
    AUTO_FREE char *timeout = xasprintf("%d", (int)renew_s);
    AUTO_BUFFER struct buffer path = { 0 };
    buffer_append_text(&path, watch->path);
    kube_query_add(&path, "watch", "1");
    kube_query_add(&path, "allowWatchBookmarks", "true");
    kube_query_add(&path, "resourceVersion", watch->version);
    kube_query_add(&path, "timeoutSeconds", timeout);
    struct kube_call call = {
        .method = "GET",
        .path = path.data,
        .accept = watch->config.metadata_only ? ACCEPT_METADATA : NULL,
        .on_data = on_data,
        .context = stream,
        .stall_ms = renew_s * SECOND_MS * 5 / 4,
        .cancel = watch->stop,
    };
    return kube_send(watch->kube, &call, NULL, err);
}

static void note_recovery(struct kube_watch *watch)
{
    if (watch->warned)
        log_info("watch works again", "path", watch->path);
    watch->warned = false;
    watch->failures = 0;
}

static bool rules_out_resuming(const struct error *err, bool second_in_a_row)
{
    /* Resuming before an unreadable event would only meet it again. */
    if (err->kind == ERROR_CONFLICT || err->kind == ERROR_CORRUPT || err->kind == ERROR_NOT_FOUND)
        return true;
    /* A server that was away may be back with older data, from a backup. It then accepts a watch
     * from a version that it has not reached, and sends nothing. */
    return second_in_a_row && err->kind != ERROR_TRANSIENT;
}

/* Follows one connection to its end. */
static int follow(struct kube_watch *watch, struct error *err)
{
    AUTO(watch_stream_free)
    struct watch_stream stream = { .on_object = watch->config.on_object,
                                   .context = watch->config.context };
    int64_t began_ms = clock_monotonic_ms();
    int result = read_changes(watch, &stream, err);
    int64_t lasted_ms = clock_monotonic_ms() - began_ms;

    if (result == 0 && !stream.version && lasted_ms < SECOND_MS / 2)
        return error_set(err, ERROR_OTHER, "the server ended the watch at once");
    if (result == 0 || (stream.version && lasted_ms >= STEADY_MS))
        note_recovery(watch);
    bool must_list = result < 0 && rules_out_resuming(err, watch->interrupted && !stream.version);
    watch->interrupted = result < 0;
    if (stream.version) {
        free(watch->version);
        watch->version = TAKE(stream.version);
    }
    if (must_list)
        free(TAKE(watch->version));
    return result;
}

static void log_failure(struct kube_watch *watch, const struct error *err)
{
    int64_t now_ms = clock_monotonic_ms();
    /* Servers forget their history as a matter of course. */
    bool routine = err->kind == ERROR_CONFLICT && watch->failures == 1;
    if (routine || now_ms < watch->quiet_until_ms) {
        log_debug("watch failed; trying again", "path", watch->path, "error", err->message);
        return;
    }
    log_warning("watch failed; trying again", "path", watch->path, "error", err->message);
    watch->warned = true;
    watch->quiet_until_ms = now_ms + MINUTE_MS;
}

static void *run(void *context)
{
    struct kube_watch *watch = context;
    for (;;) {
        struct error err;
        int result = watch->version ? follow(watch, &err) : list(watch, &err);
        if (cancel_is_set(watch->stop))
            return NULL;
        if (result == 0 && !watch->version && !cancel_sleep(watch->stop, MISSING_KIND_PAUSE_MS))
            return NULL;
        if (result == 0)
            continue;
        watch->failures++;
        log_failure(watch, &err);
        if (!cancel_sleep(watch->stop,
                          backoff_ms(watch->failures, FIRST_PAUSE_MS, LONGEST_PAUSE_MS)))
            return NULL;
    }
}

struct kube_watch *kube_watch_start(struct kube *kube, const struct kube_watch_config *config)
{
    struct buffer path = { 0 };
    buffer_append_text(&path, config->path);
    kube_query_add(&path, "fieldSelector", config->field_selector);
    kube_query_add(&path, "labelSelector", config->label_selector);

    struct kube_watch *watch = xcalloc(1, sizeof *watch);
    watch->kube = kube;
    watch->config = *config;
    watch->path = buffer_take(&path);
    watch->stop = cancel_new_child(kube_cancel(kube));
    watch->thread = thread_start("watch", run, watch);
    return watch;
}

bool kube_watch_synced(const struct kube_watch *watch)
{
    return atomic_load(&watch->synced);
}

void kube_watch_stop(struct kube_watch *watch)
{
    if (!watch)
        return;
    cancel_set(watch->stop);
    pthread_join(watch->thread, NULL);
    cancel_free(watch->stop);
    free(watch->version);
    free(watch->path);
    free(watch);
}
