#include "api/capture.h"

#include "api/annotations.h"
#include "api/watch.h"
#include "base/buffer.h"
#include "base/clock.h"
#include "base/digest.h"
#include "base/text.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

enum {
    ID_LENGTH = 8,
    /* With a dash and the id, a Capture's name fits in a label's value. */
    MAX_STEM_LENGTH = 54,
    /* Two of these and the rest of a folder's name fit in a file name. */
    MAX_KEY_PART_LENGTH = 100,
};

enum phase capture_phase(const json_t *capture)
{
    return status_phase_of(capture);
}

bool capture_has_ended(const json_t *capture)
{
    return capture_phase(capture) >= PHASE_SUCCEEDED;
}

int64_t capture_ended_ms(const json_t *capture)
{
    struct status status = status_of(capture);
    return status_ending(&status).since_ms;
}

bool capture_has_finalizer(const json_t *capture)
{
    size_t index;
    json_t *finalizer;
    json_array_foreach(json_at(capture, "metadata", "finalizers"), index, finalizer)
        if (text_equal(json_string_value(finalizer), CAPTURE_FINALIZER))
            return true;
    return false;
}

bool capture_needs_work(const json_t *capture)
{
    return !capture_has_ended(capture) || capture_has_finalizer(capture);
}

bool capture_is_open(const json_t *capture)
{
    struct status status = status_of(capture);
    return status_is_open(&status);
}

bool capture_holds_budget(const json_t *capture)
{
    enum stage stage = status_of(capture).stage;
    return stage >= STAGE_ADMITTED && stage <= STAGE_RECORDING &&
           !json_true_at(capture, "spec", "dump");
}

const struct profiler_descriptor *capture_profiler(const json_t *capture)
{
    if (json_true_at(capture, "spec", "dump") || capture_is_watch(capture))
        return profiler_describe(PROFILER_OF_DUMPS);
    const char *profile = json_text_at(capture, "spec", "profile");
    struct options options = options_default();
    struct error ignored;
    if (profile)
        options_set(&options, "profile", profile, &ignored);
    return profiler_describe(options.profiler);
}

json_t *capture_object_new(const char *kind, const char *namespace_name, const char *name,
                           json_t *spec)
{
    return json_pack("{ss ss s{ss ss s{ss} s[s]} so}", "apiVersion", CAPTURE_API_VERSION, "kind",
                     kind, "metadata", "name", name, "namespace", namespace_name, "labels",
                     LABEL_MANAGED_BY, MANAGER_NAME, "finalizers", CAPTURE_FINALIZER, "spec", spec);
}

static const char *metadata_text(const json_t *object, const char *field)
{
    const char *text = json_text_at(object, "metadata", field);
    return text ? text : "";
}

char *capture_name_from(const char *stem, const char *seed)
{
    size_t length = strnlen(stem, MAX_STEM_LENGTH);
    while (length && !isalnum((unsigned char)stem[length - 1]))
        length--;
    return xasprintf("%.*s-%.*s", (int)length, stem, ID_LENGTH,
                     digest_sha256(seed, strlen(seed)).hex);
}

char *capture_name_for_pod(const json_t *pod, uint64_t ordinal)
{
    AUTO_FREE char *seed = xasprintf("%s/%" PRIu64, metadata_text(pod, "uid"), ordinal);
    return capture_name_from(metadata_text(pod, "name"), seed);
}

bool capture_is_first_of(const json_t *capture, const json_t *pod)
{
    AUTO_FREE char *first_name = capture_name_for_pod(pod, 1);
    return text_equal(first_name, metadata_text(capture, "name"));
}

void capture_append_key_part(struct buffer *key, const char *text)
{
    if (text_is_empty(text))
        text = "_";
    for (size_t i = 0; text[i] && i < MAX_KEY_PART_LENGTH; i++) {
        bool plain = isalnum((unsigned char)text[i]) || (i > 0 && strchr("-.", text[i]));
        buffer_append(key, plain ? text + i : "_", 1);
    }
}

char *capture_folder(const json_t *capture)
{
    struct buffer key = { 0 };
    capture_append_key_part(&key, metadata_text(capture, "namespace"));
    buffer_append_text(&key, "/");
    capture_append_key_part(&key, status_of(capture).target.workload);
    buffer_append_text(&key, "/");
    struct time_text time = clock_format(json_time_at(capture, "metadata", "creationTimestamp"), 0);
    for (const char *at = time.text; *at; at++)
        if (isalnum((unsigned char)*at))
            buffer_append(&key, at, 1);
    buffer_append_text(&key, "-");
    const char *pod = json_text_at(capture, "spec", "podName");
    capture_append_key_part(&key, pod ? pod : metadata_text(capture, "name"));
    buffer_printf(&key, "-%.*s", ID_LENGTH, metadata_text(capture, "uid"));
    return buffer_take(&key);
}

size_t capture_folder_of_key(const char *key, int64_t *time_ms)
{
    const char *leaf = strchr(key, '/');
    leaf = leaf ? strchr(leaf + 1, '/') : NULL;
    const char *end = leaf ? strchr(++leaf, '/') : NULL;
    if (!end || end - leaf < (ptrdiff_t)sizeof "20000101T000000Z-p-" - 1 + ID_LENGTH ||
        leaf[16] != '-' || end[-ID_LENGTH - 1] != '-' ||
        strspn(end - ID_LENGTH, "0123456789abcdef") != ID_LENGTH)
        return 0;
    AUTO_FREE char *time =
        xasprintf("%.4s-%.2s-%.5s:%.2s:%.3s", leaf, leaf + 4, leaf + 6, leaf + 11, leaf + 13);
    return clock_parse(time, time_ms) ? (size_t)(end - key) : 0;
}

/* The annotation reads UID/COUNT/REQUEST. */
static struct handled read_served(const json_t *pod, const char *key)
{
    struct handled handled = { 0 };
    AUTO_FREE char *prefix = xasprintf("%s/", metadata_text(pod, "uid"));
    const char *rest = text_after(json_text_at(pod, "metadata", "annotations", key), prefix);
    if (!rest)
        return handled;
    char *end = NULL;
    handled.count = strtoull(rest, &end, 10);
    if (*end == '/')
        snprintf(handled.request, sizeof handled.request, "%s", end + 1);
    return handled;
}

struct handled handled_read(const json_t *pod)
{
    return read_served(pod, ANNOTATION_HANDLED);
}

struct handled watched_read(const json_t *pod)
{
    return read_served(pod, ANNOTATION_WATCHED);
}

char *watch_name_for_pod(const json_t *pod, const struct handled *served)
{
    AUTO_FREE char *stem = xasprintf("watch-%s", metadata_text(pod, "name"));
    json_auto_t *seed = handled_to_annotation(pod, served);
    return capture_name_from(stem, json_string_value(seed));
}

json_t *handled_to_annotation(const json_t *pod, const struct handled *handled)
{
    return json_textf("%s/%" PRIu64 "/%s", metadata_text(pod, "uid"), handled->count,
                      handled->request);
}

struct handled handled_after(const struct handled *last, const char *request)
{
    struct handled next = { .count = last->count };
    if (!request)
        return next;
    snprintf(next.request, sizeof next.request, "%.12s",
             digest_sha256(request, strlen(request)).hex);
    if (!text_equal(next.request, last->request))
        next.count++;
    return next;
}

struct handled handled_next(const struct handled *last, const struct options *options)
{
    AUTO_FREE char *request =
        xasprintf("%s/%s", profiler_name(options->profiler), options->trigger);
    return handled_after(last, options->profiler == PROFILER_NONE ? NULL : request);
}
