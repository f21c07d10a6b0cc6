/* The names of a recording's packs, which tell all that is needed to choose and to delete them. */
#pragma once

#include "profile/chunk.h"

#define RECORDING_PACK_ENDING ".recording"
/* A larger one is never written. */
#define RECORDING_PACK_MAX_SIZE (2 * CHUNK_MAX_SIZE)

struct recording_pack {
    int64_t from_ms, to_ms;
    int64_t chain_ms; /* when the chain of its first chunk began */
    int64_t keep_ms;
};

/* Makes the pack, which starts with all but `keep_ms` zeroed, cover this chunk too. */
void recording_pack_cover(struct recording_pack *pack, const struct chunk *chunk);
/* The same for all chunks of these bytes. */
int recording_pack_cover_all(struct recording_pack *pack, const void *bytes, size_t size,
                             struct error *err);

/* FROM-TO-CHAIN-KEEP.recording, all in milliseconds. Names sort by time. */
char *recording_pack_name(const struct recording_pack *pack);
/* The reverse; false for any other name. */
bool recording_pack_parse(const char *name, struct recording_pack *pack);

/* Of one run's packs, in the order of their names, a reader of the range needs `*count` from the
 * returned index on. They include the earlier packs of the first chain. */
size_t recording_packs_choose(const struct recording_pack *packs, size_t total, int64_t from_ms,
                              int64_t to_ms, size_t *count);
