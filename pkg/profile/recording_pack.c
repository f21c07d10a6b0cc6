#include "profile/recording_pack.h"

#include "base/text.h"

#include <inttypes.h>
#include <sys/param.h>

void recording_pack_cover(struct recording_pack *pack, const struct chunk *chunk)
{
    if (!pack->chain_ms) {
        pack->chain_ms = chunk->chain_ms;
        pack->from_ms = chunk->start_ms;
    }
    pack->to_ms = MAX(pack->to_ms, chunk->end_ms);
}

int recording_pack_cover_all(struct recording_pack *pack, const void *bytes, size_t size,
                             struct error *err)
{
    struct chunk chunk;
    for (size_t at = 0; at < size; at += chunk.size) {
        if (chunk_open((const char *)bytes + at, size - at, &chunk, err) < 0)
            return -1;
        recording_pack_cover(pack, &chunk);
    }
    return 0;
}

char *recording_pack_name(const struct recording_pack *pack)
{
    return xasprintf("%013" PRId64 "-%013" PRId64 "-%013" PRId64 "-%" PRId64 RECORDING_PACK_ENDING,
                     pack->from_ms, pack->to_ms, pack->chain_ms, pack->keep_ms);
}

bool recording_pack_parse(const char *name, struct recording_pack *pack)
{
    struct recording_pack found = { 0 };
    int64_t *numbers[] = { &found.from_ms, &found.to_ms, &found.chain_ms, &found.keep_ms };
    const char *at = name;
    for (size_t i = 0; i < ARRAY_LENGTH(numbers) && *at; i++) {
        char *end = NULL;
        uint64_t number = strtoull(at, &end, 10);
        *numbers[i] = (int64_t)MIN(number, (uint64_t)CHUNK_MAX_TIME_MS);
        at = *end ? end + 1 : end;
    }
    AUTO_FREE char *expected = recording_pack_name(&found);
    if (!text_equal(name, expected))
        return false;
    *pack = found;
    return true;
}

size_t recording_packs_choose(const struct recording_pack *packs, size_t total, int64_t from_ms,
                              int64_t to_ms, size_t *count)
{
    int64_t chain_ms = INT64_MAX;
    size_t first = total, end = 0;
    for (size_t i = 0; i < total; i++) {
        if (packs[i].to_ms < from_ms || packs[i].from_ms > to_ms)
            continue;
        chain_ms = MIN(chain_ms, packs[i].chain_ms);
        first = MIN(first, i);
        end = i + 1;
    }
    for (size_t i = 0; i < first; i++)
        if (packs[i].to_ms > chain_ms)
            first = i;
    *count = end ? end - first : 0;
    return first;
}
