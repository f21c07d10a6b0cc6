/* The controller's side of the agent protocol: sessions, orders, progress and segments. */
#pragma once

#include "collector/capture_cache.h"
#include "collector/guard.h"
#include "http/server.h"
#include "kube/client.h"
#include "store/store.h"

#include <stdatomic.h>

struct namespace_quota;
struct open_packs;
struct packer;
struct spool;

/* The context of the routes. It owns nothing. */
struct collector {
    struct kube *kube;
    struct kube *quick_kube;         /* with a short timeout, and never cancelled */
    _Atomic int64_t *quiet_until_ms; /* it failed, and is not used before then */
    struct store *store;
    struct spool *spool;
    struct open_packs *open_packs;
    struct packer *packer;
    struct namespace_quota *namespace_quota;
    struct capture_cache *cache;
    struct guard *guard;
    const char *ticket_key;
    int64_t capture_quota_bytes;
    bool check_address;
    atomic_uint_fast64_t *received_bytes;
    /* Fails while a move to a bucket has yet to bring this Capture's files. */
    int (*await_move)(void *context, const json_t *capture, struct error *err);
    void *move_context;
};

extern const struct http_route collector_routes[];
extern const size_t collector_route_count;

/* What an ephemeral agent shows, once, to get its session. */
char *collector_make_nonce(const struct collector *collector, const json_t *pod,
                           const char *container);
