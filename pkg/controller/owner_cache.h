/* What the owners of pods ask of a watch. It follows the metadata of every kind of workload, and
 * keeps of each object only its own owner and our annotations. Safe from any thread. */
#pragma once

#include "kube/client.h"

struct owner_cache;

/* `on_change` is called when the pods of a namespace may have come to inherit something else. */
struct owner_cache *owner_cache_new(void (*on_change)(void *context, const char *namespace_name),
                                    void *context);
void owner_cache_free(struct owner_cache *cache);
/* Only the leader needs it to follow. Stopping twice, or before a start, is no error. */
void owner_cache_start(struct owner_cache *cache, struct kube *kube);
void owner_cache_stop(struct owner_cache *cache);

/* Whether any owner of the pod is known to have such annotations. Makes no call. */
bool owner_cache_concerns(struct owner_cache *cache, const json_t *pod);
/* A new array of those owners, as watch_request_read takes it. An owner of a kind that could not be
 * listed yet is read with `kube`. */
int owner_cache_find(struct owner_cache *cache, struct kube *kube, const json_t *pod,
                     json_t **owners, struct error *err);
