/* Copies of raw files that the store has yet to take, on this replica's disk. They outlast the pod
 * that sent them and a restart of the controller's container, and are passed on when the store
 * works. Meanwhile the Capture's status.recording.heldBy names this replica, so that the leader
 * waits with the report. A replica that stops hands them to another. Safe from any thread. */
#pragma once

#include "base/json.h"
#include "collector/handover.h"
#include "store/store.h"

/* How the error of a spool that has no room begins. */
#define SPOOL_FULL "the namespace has filled its share of the controller's spool"

struct collector;
struct spool;

struct spool_config {
    const char *folder;
    int64_t limit_bytes;
    const char *holder; /* this replica's name */
    struct store_config store;
    struct handover_config handover;
};

int spool_open(const struct spool_config *config, const struct collector *collector,
               struct spool **out, struct error *err);
/* Goes on for up to `patience_ms`, until the store or another replica has all that it holds. Call
 * it once nothing more can arrive. */
void spool_close(struct spool *spool, int64_t patience_ms);
int64_t spool_bytes(struct spool *spool);
const char *spool_holder(const struct spool *spool);

/* Takes room for `object`, whose key is that in the store. ERROR_NO_SPACE if there is too little.
 * After the writer's commit call spool_keep, and in any other case spool_release. */
int spool_begin(struct spool *spool, const json_t *capture, const struct store_object *object,
                struct store_writer **out, struct error *err);
void spool_keep(struct spool *spool, const json_t *capture);
/* The same two for a file from another replica's spool, by its key there. */
int spool_begin_handed(struct spool *spool, const char *key, uint64_t size,
                       struct store_writer **out, struct error *err);
void spool_keep_handed(struct spool *spool, const char *key);
/* Adds to a file that has `size` bytes, and gives it a new key; with 0 it makes the file. A key is
 * NAMESPACE/OWNER/KEY. The file is left to the caller until spool_keep_handed, or the next start.
 */
int spool_append(struct spool *spool, const char *key, uint64_t size, const char *new_key,
                 const void *bytes, size_t length, struct error *err);
/* Copies such a file to `store`, and removes it. */
int spool_pass_on(struct spool *spool, const char *key, uint64_t size, struct store *store,
                  struct error *err);
/* `key` is the namespace, or starts with it and a slash. */
void spool_release(struct spool *spool, const char *key, uint64_t size);
/* Call for each change to a Capture, once it is in the cache. */
void spool_note_capture(struct spool *spool, const json_t *capture);
