#include "controller/owner_cache.h"

#include "api/object.h"
#include "api/owners.h"
#include "api/resources.h"
#include "api/watch_request.h"
#include "base/text.h"
#include "kube/cache.h"

#include <pthread.h>

struct kind_cache {
    const struct workload_kind *kind;
    struct kube_cache *objects; /* NULL while it is stopped */
};

struct owner_cache {
    void (*on_change)(void *context, const char *namespace_name);
    void *context;
    pthread_mutex_t lock; /* for each `objects` */
    struct kind_cache *kinds;
    size_t count;
};

/* A cluster has many ReplicaSets and Jobs, so one with nothing to inherit is a single string:
 * "APIVERSION KIND NAME" of its controller, or "". Any other is [that, annotations]. */
static json_t *extract(const json_t *object)
{
    const json_t *controller = object_controller(object);
    json_t *reference =
        controller ? json_textf("%s %s %s", json_text_at(controller, "apiVersion"),
                                json_text_at(controller, "kind"), json_text_at(controller, "name"))
                   : json_string("");
    /* A Deployment copies its annotations to its ReplicaSets, and never takes one back. */
    json_t *annotations = text_equal(json_text_at(controller, "kind"), "Deployment")
                              ? NULL
                              : watch_annotations_of(object);
    return annotations ? json_pack("[oo]", reference, annotations) : reference;
}

/* A new reference to the owner's controller, or NULL. */
static json_t *controller_in(const json_t *entry)
{
    char version[254], kind[64], name[254];
    const char *text = json_string_value(json_array_get(entry, 0) ?: entry);
    return text && sscanf(text, "%253s %63s %253s", version, kind, name) == 3
               ? json_pack("{ss ss ss}", "apiVersion", version, "kind", kind, "name", name)
               : NULL;
}

/* Returns whether the kind has been listed. */
static bool look_up(struct owner_cache *cache, const struct workload_kind *kind,
                    const char *namespace_name, const char *name, json_t **entry)
{
    pthread_mutex_lock(&cache->lock);
    struct kube_cache *objects = cache->kinds[kind - cache->kinds[0].kind].objects;
    bool is_listed = objects && kube_cache_synced(objects);
    *entry = objects ? kube_cache_get(objects, namespace_name, name) : NULL;
    pthread_mutex_unlock(&cache->lock);
    return is_listed;
}

/* Appends the annotated ones among `first` and its owners. With no `kube` it cannot fail. */
static int walk(struct owner_cache *cache, struct kube *kube, const char *namespace_name,
                const json_t *first, json_t *owners, struct error *err)
{
    json_auto_t *reference = json_incref((json_t *)first);
    for (int depth = 0; depth < MAX_OWNERS; depth++) {
        const struct workload_kind *kind = workload_kind_of_reference(reference);
        const char *name = json_text_at(reference, "name");
        if (!kind || !name)
            break;
        json_auto_t *entry = NULL;
        if (!look_up(cache, kind, namespace_name, name, &entry) && !entry && kube) {
            json_auto_t *owner = NULL;
            if (resource_find(kube, &kind->resource, namespace_name, name, NULL, &owner, err) < 0 &&
                !error_is_refusal(err))
                return -1;
            entry = extract(owner);
        }
        if (json_is_array(entry))
            json_array_append_new(owners, json_pack("{ss ss sO}", "kind", kind->kind, "name", name,
                                                    "annotations", json_array_get(entry, 1)));
        json_decref(TAKE_VALUE(reference, controller_in(entry)));
    }
    return 0;
}

int owner_cache_find(struct owner_cache *cache, struct kube *kube, const json_t *pod,
                     json_t **owners, struct error *err)
{
    const char *namespace_name = json_text_at(pod, "metadata", "namespace");
    json_auto_t *found = json_array();
    if (walk(cache, kube, namespace_name, object_controller(pod), found, err) < 0)
        return -1;
    /* A LeaderWorkerSet owns its workers through a pod, so only their labels lead to it. */
    const char *name = NULL;
    const struct workload_kind *kind = workload_of_rank(pod, &name);
    if (kind && kind->known_by_label && !json_find(found, "kind", kind->kind)) {
        json_auto_t *reference = json_pack("{ss ss ss}", "apiVersion", workload_api_version(kind),
                                           "kind", kind->kind, "name", name);
        if (walk(cache, kube, namespace_name, reference, found, err) < 0)
            return -1;
    }
    *owners = TAKE(found);
    return 0;
}

bool owner_cache_concerns(struct owner_cache *cache, const json_t *pod)
{
    json_auto_t *owners = NULL;
    struct error unused;
    owner_cache_find(cache, NULL, pod, &owners, &unused);
    return json_array_size(owners);
}

/* An owner with no annotations matters too, if it links pods to one that has them. */
static void note_change(void *context, const char *namespace_name, const json_t *before,
                        const json_t *after)
{
    struct owner_cache *cache = context;
    json_auto_t *owners = json_array();
    json_auto_t *controller = controller_in(after ?: before);
    struct error unused;
    walk(cache, NULL, namespace_name, controller, owners, &unused);
    if (json_is_array(before) || json_is_array(after) || json_array_size(owners))
        cache->on_change(cache->context, namespace_name);
}

struct owner_cache *owner_cache_new(void (*on_change)(void *context, const char *namespace_name),
                                    void *context)
{
    struct owner_cache *cache = xcalloc(1, sizeof *cache);
    *cache = (struct owner_cache){ on_change, context };
    pthread_mutex_init(&cache->lock, NULL);
    const struct workload_kind *kinds = workload_kinds(&cache->count);
    cache->kinds = xcalloc(cache->count, sizeof *cache->kinds);
    for (size_t i = 0; i < cache->count; i++)
        cache->kinds[i].kind = &kinds[i];
    return cache;
}

void owner_cache_start(struct owner_cache *cache, struct kube *kube)
{
    pthread_mutex_lock(&cache->lock);
    for (size_t i = 0; i < cache->count; i++)
        cache->kinds[i].objects = kube_cache_start(
            kube, &(struct kube_cache_config){ .resource = &cache->kinds[i].kind->resource,
                                               .metadata_only = true,
                                               .may_be_missing = true,
                                               .extract = extract,
                                               .on_change = note_change,
                                               .context = cache });
    pthread_mutex_unlock(&cache->lock);
}

void owner_cache_stop(struct owner_cache *cache)
{
    for (size_t i = 0; i < cache->count; i++) {
        pthread_mutex_lock(&cache->lock);
        struct kube_cache *objects = TAKE(cache->kinds[i].objects);
        pthread_mutex_unlock(&cache->lock);
        kube_cache_stop(objects);
    }
}

void owner_cache_free(struct owner_cache *cache)
{
    if (!cache)
        return;
    owner_cache_stop(cache);
    pthread_mutex_destroy(&cache->lock);
    free(cache->kinds);
    free(cache);
}
