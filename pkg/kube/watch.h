/* Lists a collection in pages and then follows its changes, in a thread of its own, until it is
 * stopped. It keeps no object: the callbacks, which run in that thread, keep what they need. */
#pragma once

#include "kube/client.h"

struct kube_watch;

struct kube_watch_config {
    const char *path;           /* copied */
    const char *field_selector; /* copied; may be NULL */
    bool metadata_only;
    /* The object is borrowed, may be kept with json_incref, and has no managedFields. */
    void (*on_object)(void *context, json_t *object, bool deleted);
    /* Optional, around each whole list. What was not seen between the two is gone. A list that
     * fails half-way begins again with no end. */
    void (*on_list_begin)(void *context);
    void (*on_list_end)(void *context);
    void *context;
    const char *label_selector; /* copied; may be NULL */
    /* The server is asked to end each connection after this long, so that one that has died
     * silently is noticed within a quarter more. 0 is about a minute. */
    unsigned renew_s;
    void (*on_list_failure)(void *context, const struct error *err); /* optional */
    /* The kind may not be installed. It then counts as empty, and is asked for now and then. */
    bool may_be_missing;
};

struct kube_watch *kube_watch_start(struct kube *kube, const struct kube_watch_config *config);
/* Whether the first list has ended. */
bool kube_watch_synced(const struct kube_watch *watch);
/* Joins the thread and frees the watch. */
void kube_watch_stop(struct kube_watch *watch);
