#include "api/watch_request.h"

#include "api/annotations.h"
#include "api/pod.h"
#include "base/text.h"

/* Where a key's value was found. */
struct setting {
    const char *key;
    const char *value; /* NULL if it is not set */
    const json_t *owner;
};

json_t *watch_annotations_of(const json_t *owner)
{
    json_t *annotations = json_at(owner, "metadata", "annotations");
    if (!json_at(annotations, ANNOTATION_WATCH) && !json_at(annotations, ANNOTATION_KEEP))
        return NULL;
    json_t *inherited = json_object();
    const char *key;
    json_t *value;
    json_object_foreach(annotations, key, value)
        if (annotation_is_inherited(key))
            json_object_set(inherited, key, value);
    return inherited;
}

static struct setting find_setting(const json_t *pod, const json_t *owners, const char *key)
{
    struct setting setting = { key, json_text_at(pod, "metadata", "annotations", key) };
    for (size_t i = 0; !setting.value && i < json_array_size(owners); i++) {
        setting.owner = json_array_get(owners, i);
        setting.value = json_text_at(setting.owner, "annotations", key);
    }
    return setting;
}

static void reject(struct watch_request *request, struct setting setting, const struct error *err)
{
    AUTO_FREE char *place = setting.value && setting.owner
                                ? xasprintf(" on %s %s", json_text_at(setting.owner, "kind"),
                                            json_text_at(setting.owner, "name"))
                                : xstrdup("");
    request->invalid = true;
    json_array_append_new(request->problems, json_textf("%s%s: %s. No watch is started or changed",
                                                        setting.key, place, err->message));
}

/* A Job's template cannot be changed, so only this lets one annotation end the watch of its pods.
 */
static bool is_turned_off(const json_t *owners)
{
    size_t index;
    json_t *owner;
    json_array_foreach(owners, index, owner) {
        const char *value = json_text_at(owner, "annotations", ANNOTATION_WATCH);
        struct watch_options watch = watch_default();
        struct error ignored;
        if (value && watch_parse(&watch, value, &ignored) == 0 && !watch.is_on)
            return true;
    }
    return false;
}

static void read_target(const json_t *pod, const json_t *owners, struct watch_request *request)
{
    static const char *const keys[] = { ANNOTATION_PREFIX "container", ANNOTATION_PREFIX "process",
                                        ANNOTATION_PREFIX "pods", ANNOTATION_PREFIX "inject" };
    struct options *options = &request->options;
    struct error err;
    for (size_t i = 0; i < ARRAY_LENGTH(keys); i++) {
        struct setting setting = find_setting(pod, owners, keys[i]);
        if (setting.value &&
            options_set(options, text_after(keys[i], ANNOTATION_PREFIX), setting.value, &err) < 0)
            reject(request, setting, &err);
    }
    /* A template may be only a patch to one that is elsewhere. */
    if (!json_array_size(json_at(pod, "spec", "containers")))
        return;
    const char *container = NULL;
    if (pod_choose_container(pod, options->container, &container, &err) < 0 ||
        options_set(options, "container", container, &err) < 0)
        reject(request, find_setting(pod, owners, keys[0]), &err);
}

struct watch_request watch_template_read(const json_t *pod, const json_t *owners)
{
    struct watch_request request = { watch_default(), options_default(), .problems = json_array() };
    request.options.profiler = PROFILER_NONE;
    if (annotations_opt_out(pod) || is_turned_off(owners))
        return request;
    struct setting watch = find_setting(pod, owners, ANNOTATION_WATCH);
    struct setting keep = find_setting(pod, owners, ANNOTATION_KEEP);
    struct error err;
    if (watch.value && watch_parse(&request.watch, watch.value, &err) < 0)
        reject(&request, watch, &err);
    if (!request.watch.is_on && !request.invalid) {
        /* One that outlasts a removed `watch` is no mistake. */
        if (keep.value && !watch.value &&
            !json_at(pod, "metadata", "annotations", ANNOTATION_WATCHED))
            json_array_append_new(request.problems,
                                  json_string(ANNOTATION_KEEP
                                              " has no effect without " ANNOTATION_WATCH
                                              ": \"true\""));
        return request;
    }
    if (keep.value && watch_parse_keep(&request.watch, keep.value, &err) < 0)
        reject(&request, keep, &err);
    read_target(pod, owners, &request);
    return request;
}

struct watch_request watch_request_read(const json_t *pod, const json_t *owners)
{
    struct watch_request request = watch_template_read(pod, owners);
    uint64_t index = 0;
    if (pod_index(pod, &index) && !options_select_index(&request.options, index))
        request.watch.is_on = false;
    return request;
}

void watch_request_free(struct watch_request *request)
{
    json_decref(request->problems);
}
