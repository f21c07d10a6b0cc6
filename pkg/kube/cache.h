/* Keeps a small part of each object of a collection, and follows a watch. Safe from any thread. */
#pragma once

#include "kube/client.h"

struct kube_cache;

struct kube_cache_config {
    const struct kube_resource *resource; /* in all namespaces */
    bool metadata_only;
    /* Returns a new value, which is never changed afterwards. */
    json_t *(*extract)(const json_t *object);
    bool may_be_missing; /* as for a watch */
    /* Optional. Called in the watch's thread once a value has changed. NULL is no object. */
    void (*on_change)(void *context, const char *namespace_name, const json_t *before,
                      const json_t *after);
    void *context;
};

struct kube_cache *kube_cache_start(struct kube *kube, const struct kube_cache_config *config);
bool kube_cache_synced(const struct kube_cache *cache);
void kube_cache_stop(struct kube_cache *cache);

/* `namespace_name` is "" for a kind that has none. A new reference, or NULL. */
json_t *kube_cache_get(struct kube_cache *cache, const char *namespace_name, const char *name);
/* A new array. */
json_t *kube_cache_list(struct kube_cache *cache, const char *namespace_name);
/* Takes `value`, which stands for a known object until that next changes. Not for a cache
 * with `on_change`. */
void kube_cache_amend(struct kube_cache *cache, const char *namespace_name, const char *name,
                      json_t *value);
