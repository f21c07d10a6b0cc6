#include "kube/cache.h"

#include "base/memory.h"
#include "kube/watch.h"

#include <pthread.h>

struct kube_cache {
    struct kube_cache_config config;
    struct kube_watch *watch;
    json_t *listed; /* the watch thread's own: what a list has shown so far */

    pthread_mutex_t lock;
    json_t *values; /* by namespace, and then by name */
};

/* Takes `value`. NULL removes. */
static void put(json_t *values, const char *namespace_name, const char *name, json_t *value)
{
    if (!json_at(values, namespace_name))
        json_object_set_new(values, namespace_name, json_object());
    json_t *names = json_at(values, namespace_name);
    if (value)
        json_object_set_new(names, name, value);
    else
        json_object_del(names, name);
    if (json_object_size(names) == 0)
        json_object_del(values, namespace_name);
}

static void tell_of_change(const struct kube_cache *cache, const char *namespace_name,
                           const json_t *before, const json_t *after)
{
    if (cache->config.on_change && before != after && !json_equal(before, after))
        cache->config.on_change(cache->config.context, namespace_name, before, after);
}

static void note_object(void *context, json_t *object, bool deleted)
{
    struct kube_cache *cache = context;
    const char *namespace_name = json_text_at(object, "metadata", "namespace") ?: "";
    const char *name = json_text_at(object, "metadata", "name");
    json_auto_t *value = deleted ? NULL : cache->config.extract(object);
    pthread_mutex_lock(&cache->lock);
    json_auto_t *before = json_incref(json_at(cache->values, namespace_name, name));
    put(cache->listed ?: cache->values, namespace_name, name, json_incref(value));
    pthread_mutex_unlock(&cache->lock);
    if (!cache->listed)
        tell_of_change(cache, namespace_name, before, value);
}

static void tell_of_list(const struct kube_cache *cache, json_t *earlier, json_t *now)
{
    const char *namespace_name, *name;
    json_t *names, *value;
    json_object_foreach(now, namespace_name, names)
        json_object_foreach(names, name, value)
            tell_of_change(cache, namespace_name, json_at(earlier, namespace_name, name), value);
    json_object_foreach(earlier, namespace_name, names)
        json_object_foreach(names, name, value)
            if (!json_at(now, namespace_name, name))
                tell_of_change(cache, namespace_name, value, NULL);
}

static void begin_list(void *context)
{
    struct kube_cache *cache = context;
    json_decref(TAKE_VALUE(cache->listed, json_object()));
}

/* One that was deleted while the watch was down leaves no event. */
static void end_list(void *context)
{
    struct kube_cache *cache = context;
    pthread_mutex_lock(&cache->lock);
    json_auto_t *earlier = cache->values;
    cache->values = TAKE(cache->listed);
    pthread_mutex_unlock(&cache->lock);
    if (cache->config.on_change)
        tell_of_list(cache, earlier, cache->values);
}

struct kube_cache *kube_cache_start(struct kube *kube, const struct kube_cache_config *config)
{
    struct kube_cache *cache = xcalloc(1, sizeof *cache);
    cache->config = *config;
    cache->values = json_object();
    pthread_mutex_init(&cache->lock, NULL);
    AUTO_FREE char *path = kube_path(config->resource, NULL, NULL, NULL);
    cache->watch = kube_watch_start(kube, &(struct kube_watch_config){
                                              .path = path,
                                              .metadata_only = config->metadata_only,
                                              .on_object = note_object,
                                              .on_list_begin = begin_list,
                                              .on_list_end = end_list,
                                              .context = cache,
                                              .may_be_missing = config->may_be_missing,
                                          });
    return cache;
}

bool kube_cache_synced(const struct kube_cache *cache)
{
    return kube_watch_synced(cache->watch);
}

void kube_cache_stop(struct kube_cache *cache)
{
    if (!cache)
        return;
    kube_watch_stop(cache->watch);
    pthread_mutex_destroy(&cache->lock);
    json_decref(cache->listed);
    json_decref(cache->values);
    free(cache);
}

json_t *kube_cache_get(struct kube_cache *cache, const char *namespace_name, const char *name)
{
    pthread_mutex_lock(&cache->lock);
    json_t *value = json_incref(json_at(cache->values, namespace_name, name));
    pthread_mutex_unlock(&cache->lock);
    return value;
}

json_t *kube_cache_list(struct kube_cache *cache, const char *namespace_name)
{
    json_t *values = json_array();
    const char *name;
    json_t *value;
    pthread_mutex_lock(&cache->lock);
    json_t *names = json_at(cache->values, namespace_name);
    json_object_foreach(names, name, value)
        json_array_append(values, value);
    pthread_mutex_unlock(&cache->lock);
    return values;
}

void kube_cache_amend(struct kube_cache *cache, const char *namespace_name, const char *name,
                      json_t *value)
{
    json_auto_t *taken = value;
    pthread_mutex_lock(&cache->lock);
    if (json_at(cache->values, namespace_name, name))
        put(cache->values, namespace_name, name, TAKE(taken));
    pthread_mutex_unlock(&cache->lock);
}
