#include "report/watch_packs.h"

#include "profile/recording_pack.h"

#include <sys/param.h>

enum {
    MAX_PACKS = 1 << 20,
};

static int compare_packs(const void *left, const void *right)
{
    const struct recording_pack *a = left, *b = right;
    return (a->from_ms > b->from_ms) - (a->from_ms < b->from_ms)
               ?: (a->to_ms > b->to_ms) - (a->to_ms < b->to_ms);
}

static struct recording_pack *list_packs(DIR *folder, size_t *count)
{
    struct recording_pack *packs = NULL, pack;
    size_t capacity = 0;
    rewinddir(folder);
    for (const struct dirent *entry; *count < MAX_PACKS && (entry = readdir(folder));) {
        if (!recording_pack_parse(entry->d_name, &pack))
            continue;
        packs = array_reserve(packs, &capacity, *count + 1, sizeof *packs);
        packs[(*count)++] = pack;
    }
    if (packs)
        qsort(packs, *count, sizeof *packs, compare_packs);
    return packs;
}

size_t watch_packs_read(DIR *folder, struct time_range needed, struct watch_packs_reader reader,
                        struct coverage *coverage)
{
    size_t total = 0, count = 0;
    AUTO_FREE struct recording_pack *packs = list_packs(folder, &total);
    if (!packs)
        return 0;
    size_t first = recording_packs_choose(packs, total, needed.from_ms, needed.to_ms, &count);
    struct recording_reader *chains =
        recording_reader_new(0, INT64_MAX, reader.visit, reader.context);
    for (size_t i = 0; i < total && !coverage->later_ms; i++) {
        if (i < first || i >= first + count) {
            if (packs[i].from_ms > needed.to_ms)
                coverage->later_ms = packs[i].from_ms;
            else
                coverage->earlier_ms = MAX(coverage->earlier_ms, packs[i].to_ms);
            continue;
        }
        AUTO_FREE char *name = recording_pack_name(&packs[i]);
        AUTO_BUFFER struct buffer bytes = { 0 };
        struct error why;
        if (reader.read_file(dirfd(folder), name, RECORDING_PACK_MAX_SIZE, &bytes, &why) < 0 ||
            recording_reader_add(chains, buffer_text(&bytes), bytes.size, &why) < 0)
            reader.note_damage(reader.context, name, &why);
    }
    recording_reader_free(chains);
    return total;
}
