/* The pack that each watch is filling in this replica's spool, and its way to the store: after a
 * minute, or sooner if the agent, the watch's end or recording_flush asks. The file always has the
 * name that it would have in the store, so the spool passes it on like any other after a restart.
 * Safe from any thread. */
#pragma once

#include "collector/collector.h"

#define STREAM_ID_SIZE 33

/* An agent numbers the chunks of a stream, and keeps them until the store has them. */
struct chunk_offer {
    const char *stream;
    uint64_t kept;  /* the agent has none before this one */
    uint64_t first; /* the number of the first of `chunks` */
    const struct buffer *chunks;
    bool is_urgent;
};

struct chunk_receipt {
    uint64_t next;   /* the one to send next */
    uint64_t stored; /* none before this one need be kept */
};

struct open_packs *open_packs_start(const struct collector *collector);
/* Leaves what it holds to the spool. Call it once nothing more can arrive. */
void open_packs_stop(struct open_packs *packs);
/* Fails only for chunks that will never do. Where there is no room, `next` stays as it was and the
 * watch's status says why. */
int open_packs_add(struct open_packs *packs, json_t *watch, const struct chunk_offer *offer,
                   struct chunk_receipt *receipt, struct error *err);
/* Call for each change to a Capture, once it is in the cache. */
void open_packs_note_capture(struct open_packs *packs, const json_t *capture, bool deleted);
