#include "controller/reports/move.h"

#include "api/capture.h"
#include "api/pod.h"
#include "api/recording.h"
#include "api/resources.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "report/report.h"

#include <string.h>

/* When the last controller that used the volume was seen to be gone. */
#define LEFT_AT ANNOTATION_PREFIX "left-at"
/* The bucket's URL, once it has every file. The chart reads this too. */
#define MOVED_TO ANNOTATION_PREFIX "moved-to"
#define LONGEST_PAUSE_MS (10 * SECOND_MS)

static const struct kube_resource claim_resource = { "/api/v1", "persistentvolumeclaims" };

static const char *claim_name(const struct controller_config *config)
{
    return json_text_at(config->document, "volume", "claim");
}

static bool uses_volume(const struct controller_config *config)
{
    return text_equal(config->store.url, config->volume_url);
}

static const char *note_of(const json_t *claim, const char *name)
{
    return json_text_at(claim, "metadata", "annotations", name);
}

static int find_claim(const struct controller_config *config, struct kube *kube, json_t **claim,
                      struct error *err)
{
    if (!claim_name(config))
        return 0;
    return resource_find(kube, &claim_resource, kube_namespace(kube), claim_name(config), NULL,
                         claim, err);
}

/* A claim that was never bound, as in a cluster with no storage class, holds nothing. */
static bool awaits_move(const struct controller_config *config, const json_t *claim)
{
    return json_at(claim, "spec", "volumeName") &&
           !json_at(claim, "metadata", "deletionTimestamp") && !note_of(claim, MOVED_TO) &&
           !text_equal(json_text_at(config->document, "volume", "move"), "false");
}

/* Takes `notes`. */
static int annotate(struct kube *kube, const json_t *claim, json_t *notes, struct error *err)
{
    return resource_patch(kube, &claim_resource, claim, NULL, KUBE_MERGE_PATCH,
                          json_pack("{s{so}}", "metadata", "annotations", notes), NULL, err);
}

struct writer_search {
    const char *claim;
    bool found;
};

static void note_if_writer(void *context, json_t *pod)
{
    struct writer_search *search = context;
    size_t index;
    json_t *volume;
    json_array_foreach(json_at(pod, "spec", "volumes"), index, volume)
        if (text_equal(json_text_at(volume, "persistentVolumeClaim", "claimName"), search->claim))
            search->found |= !pod_has_ended(pod);
}

/* Fails with ERROR_BUSY while a controller's pod has the volume. */
static int check_left(const struct controller_config *config, struct kube *kube, struct error *err)
{
    struct writer_search search = { claim_name(config) };
    struct resource_query query = { &pod_resource, kube_namespace(kube),
                                    .labels = "app.kubernetes.io/name=podprof" };
    if (resource_list(kube, &query, note_if_writer, &search, err) < 0)
        return -1;
    return search.found ? error_set(err, ERROR_BUSY, "a controller still has the volume") : 0;
}

int move_follow(const struct controller_config *config, struct kube *kube, enum move_state *state,
                struct error *err)
{
    json_auto_t *claim = NULL;
    *state = MOVE_NONE;
    if (find_claim(config, kube, &claim, err) < 0)
        return -1;
    /* A volume that is in use again will have to be moved again. */
    if (uses_volume(config))
        return note_of(claim, LEFT_AT) || note_of(claim, MOVED_TO)
                   ? annotate(kube, claim, json_pack("{sn sn}", LEFT_AT, MOVED_TO), err)
                   : 0;
    if (!awaits_move(config, claim))
        return 0;
    *state = MOVE_DUE;
    if (note_of(claim, LEFT_AT))
        return 0;
    *state = MOVE_LEAVING;
    if (check_left(config, kube, err) < 0)
        return err->kind == ERROR_BUSY ? 0 : -1;
    return annotate(kube, claim, json_pack("{ss}", LEFT_AT, clock_format(clock_wall_ms(), 0).text),
                    err);
}

char *move_explain(const struct controller_config *config)
{
    if (text_equal(json_text_at(config->document, "volume", "move"), "true"))
        return xasprintf("the volume %s is still being copied to the bucket; see the log of the "
                         "Job with the label app.kubernetes.io/name=podprof-move",
                         claim_name(config));
    return xasprintf("the volume %s has not been copied to the bucket; set the chart's "
                     "storage.volume.move to true, or to false to leave its reports behind",
                     claim_name(config));
}

int move_await(const struct controller_config *config, struct kube *kube, const json_t *object,
               struct error *err)
{
    json_auto_t *claim = NULL;
    if (!uses_volume(config) && find_claim(config, kube, &claim, err) < 0)
        return -1;
    int64_t left_ms = json_time_at(claim, "metadata", "annotations", LEFT_AT);
    if (!awaits_move(config, claim) ||
        (left_ms && json_time_at(object, "metadata", "creationTimestamp") > left_ms))
        return 0;
    AUTO_FREE char *why = move_explain(config);
    return error_set(err, ERROR_BUSY, "this began before the bucket was set, and %s", why);
}

/* Keys come in order, so one report's folder at a time is enough to hold. */
struct copy {
    struct store *volume;
    struct store *bucket;
    char *folder;
    json_t *in_bucket; /* the folder's keys that are there already */
    bool has_manifest;
    uint64_t manifest_size;
    size_t reports;
};

static int copy_object(const struct copy *copy, const char *key, uint64_t size, struct error *err)
{
    struct store_object object = { key, report_content_type(key), size, .write_once = true };
    if (json_at(copy->in_bucket, key) ||
        store_copy(copy->volume, key, copy->bucket, &object, err) == 0)
        return 0;
    return err->kind == ERROR_EXISTS ? 0 : -1;
}

/* The manifest goes last, as it says that its report is whole. */
static int finish_folder(struct copy *copy, struct error *err)
{
    if (!TAKE_VALUE(copy->has_manifest, false))
        return 0;
    copy->reports++;
    AUTO_FREE char *key = xasprintf("%s/" REPORT_MANIFEST, copy->folder);
    return copy_object(copy, key, copy->manifest_size, err);
}

static int note_key(void *keys, const char *key, uint64_t size, struct error *err)
{
    (void)size, (void)err;
    json_object_set_new(keys, key, json_true());
    return 0;
}

static int copy_file(void *context, const char *key, uint64_t size, struct error *err)
{
    struct copy *copy = context;
    size_t length = capture_folder_of_key(key, &(int64_t){ 0 }) ?: recording_folder_of_key(key);
    if (!length)
        return 0;
    AUTO_FREE char *folder = xstrndup(key, length);
    if (!text_equal(folder, copy->folder)) {
        if (finish_folder(copy, err) < 0)
            return -1;
        free(copy->folder);
        copy->folder = TAKE(folder);
        json_object_clear(copy->in_bucket);
        if (store_list(copy->bucket, copy->folder, note_key, copy->in_bucket, err) < 0)
            return -1;
    }
    if (!text_equal(key + length + 1, REPORT_MANIFEST))
        return copy_object(copy, key, size, err);
    copy->has_manifest = true;
    copy->manifest_size = size;
    return 0;
}

static int try_move(const struct controller_config *config, struct kube *kube, struct store *volume,
                    struct store *bucket, struct error *err)
{
    json_auto_t *claim = NULL;
    if (find_claim(config, kube, &claim, err) < 0)
        return -1;
    if (!awaits_move(config, claim)) {
        log_info("there is nothing to move");
        return 0;
    }
    if (check_left(config, kube, err) < 0)
        return -1;
    json_auto_t *in_bucket = json_object();
    struct copy copy = { volume, bucket, .in_bucket = in_bucket };
    bool whole =
        store_list(volume, "", copy_file, &copy, err) == 0 && finish_folder(&copy, err) == 0;
    free(copy.folder);
    AUTO_FREE char *url = store_url(bucket, "");
    if (!whole || annotate(kube, claim, json_pack("{ss}", MOVED_TO, url), err) < 0)
        return -1;
    AUTO_FREE char *count = xasprintf("%zu", copy.reports);
    log_info("the bucket has all that is on the volume", "url", url, "reports", count);
    return 0;
}

int move_run(const struct controller_config *config, const char *kubeconfig, struct error *err)
{
    if (!config->volume_url || uses_volume(config))
        return error_invalid(err, "a move needs a volume, and a bucket in storage.url");
    struct kube *kube = NULL;
    struct store *volume = NULL;
    struct store *bucket = NULL;
    bool opened =
        kube_connect(kubeconfig, NULL, NULL, &kube, err) == 0 &&
        store_open(&(struct store_config){ .url = config->volume_url }, &volume, err) == 0 &&
        store_open(&config->store, &bucket, err) == 0;
    for (unsigned failures = 1; opened && try_move(config, kube, volume, bucket, err) < 0;
         failures++) {
        log_warning("the volume is not moved yet", "error", err->message);
        cancel_sleep(NULL, backoff_ms(failures, SECOND_MS / 2, LONGEST_PAUSE_MS));
    }
    store_free(bucket);
    store_free(volume);
    kube_free(kube);
    return opened ? 0 : -1;
}
