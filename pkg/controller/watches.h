/* The watches that fill the controller's queues and its cache. */
#pragma once

#include "controller/controller.h"
#include "kube/watch.h"

/* A zeroed one has none. */
struct watches {
    struct kube_watch *all[7];
    size_t count;
};

/* A follower needs only what its webhook and its agents do. */
void watches_start(struct watches *watches, struct controller *controller, bool as_leader);
bool watches_synced(const struct watches *watches);
void watches_stop(struct watches *watches);
/* For the cache of owners. */
void watches_note_owner(void *context, const char *namespace_name);
