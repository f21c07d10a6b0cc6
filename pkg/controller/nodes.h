/* The nodes' sizes and whether each is heard from, as a watch tells. Safe from any thread. */
#pragma once

#include "kube/cache.h"

struct kube_cache *nodes_start(struct kube *kube);
/* The fewest pods like this one that fill a node, or 0 if that is not known. */
unsigned nodes_pods_per_node(struct kube_cache *nodes, const json_t *pod);
/* Whether its kubelet has stopped reporting. `name` may be NULL. */
bool nodes_is_unreachable(struct kube_cache *nodes, const char *name);
