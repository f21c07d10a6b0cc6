#include "cli/run_recording.h"

#include "base/clock.h"
#include "base/file.h"
#include "profile/pack.h"

#include <string.h>

enum {
    SEGMENTS_PER_PACK = 60,
};

struct kept_pack {
    struct segment_range range;
    int64_t end_ms;
};

struct run_recording {
    char *folder;
    int64_t keep_ms;
    struct buffer segments[SEGMENTS_PER_PACK];
    uint32_t count; /* of all segments */
    bool is_last_packed;
    struct kept_pack *packs; /* oldest first; also those that could not be written */
    size_t pack_count, pack_capacity;
};

struct run_recording *run_recording_new(const char *folder, int64_t keep_ms)
{
    struct run_recording *recording = xcalloc(1, sizeof *recording);
    recording->folder = xstrdup(folder);
    recording->keep_ms = keep_ms;
    return recording;
}

void run_recording_free(struct run_recording *recording)
{
    if (!recording)
        return;
    for (size_t i = 0; i < SEGMENTS_PER_PACK; i++)
        buffer_free(&recording->segments[i]);
    free(recording->packs);
    free(recording->folder);
    free(recording);
}

/* Takes `name`. */
static char *path_of(const struct run_recording *recording, char *name)
{
    AUTO_FREE char *taken = name;
    return xasprintf("%s/%s", recording->folder, taken);
}

static void remove_segments(const struct run_recording *recording, struct segment_range range)
{
    for (uint32_t number = range.first; number <= range.last; number++) {
        AUTO_FREE char *path = path_of(recording, segment_file_name(number));
        unlink(path);
    }
}

static void remove_old(struct run_recording *recording, int64_t now_ms)
{
    size_t old = 0;
    for (;
         old < recording->pack_count && recording->packs[old].end_ms < now_ms - recording->keep_ms;
         old++) {
        AUTO_FREE char *path = path_of(recording, pack_file_name(recording->packs[old].range));
        if (unlink(path) < 0 || old + 1 == recording->pack_count)
            remove_segments(recording, recording->packs[old].range);
    }
    recording->pack_count -= old;
    if (old > 0)
        memmove(recording->packs, recording->packs + old,
                recording->pack_count * sizeof *recording->packs);
}

/* A reader may have listed the folder just before the pack came, so its segments stay until the
 * next one does. */
static int write_pack(struct run_recording *recording, int64_t now_ms, struct error *err)
{
    struct segment_range range = { recording->count - SEGMENTS_PER_PACK, recording->count - 1 };
    if (recording->is_last_packed && recording->pack_count > 0)
        remove_segments(recording, recording->packs[recording->pack_count - 1].range);
    remove_old(recording, now_ms);
    recording->packs = array_reserve(recording->packs, &recording->pack_capacity,
                                     recording->pack_count + 1, sizeof *recording->packs);
    recording->packs[recording->pack_count++] = (struct kept_pack){ range, now_ms };
    AUTO_BUFFER struct buffer pack = { 0 };
    pack_encode(range, recording->segments, &pack);
    AUTO_FREE char *path = path_of(recording, pack_file_name(range));
    recording->is_last_packed = file_write(path, pack.data, pack.size, err) == 0;
    return recording->is_last_packed ? 0 : -1;
}

int run_recording_add(struct run_recording *recording, const struct segment_info *info,
                      const struct profile *profile, struct error *err)
{
    struct segment_info numbered = *info;
    numbered.number = recording->count++;
    struct buffer *bytes = &recording->segments[numbered.number % SEGMENTS_PER_PACK];
    buffer_free(bytes);
    segment_encode(&numbered, profile, bytes);
    AUTO_FREE char *path = path_of(recording, segment_file_name(numbered.number));
    int result = file_write(path, bytes->data, bytes->size, err);
    if (recording->count % SEGMENTS_PER_PACK == 0 &&
        write_pack(recording, info->end_ns / MILLISECOND_NS, err) < 0)
        return -1;
    return result;
}
