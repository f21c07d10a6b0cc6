#include "profile/segment.h"

#include "profile/envelope.h"
#include "profile/varint.h"

#include <string.h>

#define MAX_TABLE_ENTRIES (1 << 18)
#define MAX_FINDINGS_SIZE (1 << 18)

/* From the segment's ids to those of the profile that it is added to. */
struct id_map {
    uint32_t *ids;
    size_t count;
};

struct decoder {
    struct varint_reader in;
    uint32_t version;
    struct profile *into;
    struct id_map strings, frames, stacks, threads;
    const char *excess; /* what there was too much of, if that is why it failed */
    size_t limit;
};

static void decoder_free(struct decoder *decoder)
{
    free(decoder->strings.ids);
    free(decoder->frames.ids);
    free(decoder->stacks.ids);
    free(decoder->threads.ids);
}

/* Returns the count, or 0 once the segment has failed. */
static size_t within_limit(struct decoder *decoder, size_t count, size_t limit, const char *what)
{
    if (count > limit && !decoder->in.failed) {
        decoder->excess = what;
        decoder->limit = limit;
        decoder->in = (struct varint_reader){ decoder->in.end, decoder->in.end, .failed = true };
    }
    return decoder->in.failed ? 0 : count;
}

static void begin_table(struct decoder *decoder, struct id_map *map, const char *what)
{
    map->count =
        within_limit(decoder, varint_read(&decoder->in, UINT32_MAX), MAX_TABLE_ENTRIES, what);
    map->ids = xcalloc(map->count + 1, sizeof *map->ids);
}

static inline uint32_t read_id(struct decoder *decoder, const struct id_map *map)
{
    return map->ids[varint_read_index(&decoder->in, map->count)];
}

static uint32_t read_u32(struct decoder *decoder)
{
    return (uint32_t)varint_read(&decoder->in, UINT32_MAX);
}

json_t *segment_read_findings(struct varint_reader *in)
{
    size_t size;
    const char *text = varint_read_bytes(in, MAX_FINDINGS_SIZE, &size);
    json_auto_t *findings = size > 0 ? json_loadb(text, size, 0, NULL) : NULL;
    if (size > 0 && !json_is_array(findings))
        varint_fail(in);
    return in->failed ? NULL : TAKE(findings);
}

static void read_info(struct varint_reader *in, uint32_t version, struct segment_info *info)
{
    if (version >= SEGMENT_VERSION_WEIGHTED)
        info->weight = (enum weight)varint_read(in, WEIGHT_BYTES);
    info->number = (uint32_t)varint_read(in, UINT32_MAX);
    varint_read_text(in, info->profiler, sizeof info->profiler);
    info->period = (int64_t)varint_read(in, SEGMENT_MAX_AMOUNT);
    if (version < SEGMENT_VERSION_WEIGHTED || info->period == 0)
        info->weight = segment_implied_weight(info->profiler);
    if (info->weight == WEIGHT_BYTES && info->period > SEGMENT_MAX_PERIOD_BYTES)
        in->failed = true;
    info->start_ns = (int64_t)varint_read(in, INT64_MAX);
    info->end_ns = (int64_t)varint_read(in, INT64_MAX);
    varint_read_text(in, info->end_reason, sizeof info->end_reason);
    info->lost_samples = varint_read(in, SEGMENT_MAX_AMOUNT);
    info->torn_reads = varint_read(in, SEGMENT_MAX_AMOUNT);
    info->sampler_cpu_ns = (int64_t)varint_read(in, SEGMENT_MAX_AMOUNT);
    info->sampler_memory_bytes = varint_read(in, SEGMENT_MAX_AMOUNT);
    info->findings = segment_read_findings(in);
}

static void read_strings(struct decoder *decoder)
{
    begin_table(decoder, &decoder->strings, "strings");
    profile_expect(decoder->into, decoder->strings.count, 0, 0);
    for (size_t i = 0; i < decoder->strings.count; i++) {
        char text[SEGMENT_MAX_STRING_SIZE + 1];
        varint_read_text(&decoder->in, text, sizeof text);
        decoder->strings.ids[i] = profile_add_string(decoder->into, text);
    }
}

static void read_frames(struct decoder *decoder)
{
    begin_table(decoder, &decoder->frames, "frames");
    profile_expect(decoder->into, 0, decoder->frames.count, 0);
    for (size_t i = 0; i < decoder->frames.count; i++) {
        struct frame frame;
        frame.kind = (uint32_t)varint_read(&decoder->in, FRAME_MARKER);
        frame.name = read_id(decoder, &decoder->strings);
        frame.file = read_id(decoder, &decoder->strings);
        frame.line = read_u32(decoder);
        frame.address = varint_read(&decoder->in, UINT64_MAX);
        decoder->frames.ids[i] = profile_add_frame(decoder->into, &frame);
    }
}

static void read_stacks(struct decoder *decoder)
{
    /* The root is at the end, where the next stack finds the part that it shares. */
    AUTO_FREE uint32_t *frames = xreallocarray(NULL, PROFILE_MAX_DEPTH, sizeof *frames);
    size_t depth = 0, total = 0;
    begin_table(decoder, &decoder->stacks, "stacks");
    profile_expect(decoder->into, 0, 0, decoder->stacks.count);
    for (size_t i = 0; i < decoder->stacks.count && !decoder->in.failed; i++) {
        depth = varint_read(&decoder->in, depth);
        size_t whole = within_limit(decoder, depth + read_u32(decoder), PROFILE_MAX_DEPTH,
                                    "frames in a stack");
        while (depth < whole)
            frames[PROFILE_MAX_DEPTH - ++depth] = read_id(decoder, &decoder->frames);
        total = within_limit(decoder, total + depth, SEGMENT_MAX_STACK_FRAMES,
                             "frames in all its stacks");
        decoder->stacks.ids[i] =
            profile_add_stack(decoder->into, frames + PROFILE_MAX_DEPTH - depth, depth);
    }
}

static void read_threads(struct decoder *decoder)
{
    begin_table(decoder, &decoder->threads, "threads");
    for (size_t i = 0; i < decoder->threads.count; i++) {
        struct thread thread = { 0 };
        thread.pid = read_u32(decoder);
        thread.tid = read_u32(decoder);
        thread.process_name = read_id(decoder, &decoder->strings);
        thread.thread_name = read_id(decoder, &decoder->strings);
        thread.rank = read_id(decoder, &decoder->strings);
        if (decoder->version >= SEGMENT_VERSION_READINGS) {
            thread.runtime_name = read_id(decoder, &decoder->strings);
            thread.parent_pid = read_u32(decoder);
        }
        decoder->threads.ids[i] = profile_add_thread(decoder->into, &thread);
    }
}

static void read_samples(struct decoder *decoder,
                         void (*add)(struct profile *, const struct sample *))
{
    uint64_t time_us = 0;
    size_t count = within_limit(decoder, read_u32(decoder), SEGMENT_MAX_SAMPLES, "samples");
    for (size_t i = 0; i < count && !decoder->in.failed; i++) {
        struct sample sample;
        time_us += varint_read(&decoder->in, INT64_MAX / 1000 - time_us);
        sample.time_ns = (int64_t)time_us * 1000;
        sample.thread = read_id(decoder, &decoder->threads);
        sample.stack = read_id(decoder, &decoder->stacks);
        sample.weight = read_u32(decoder);
        sample.flags = read_u32(decoder);
        add(decoder->into, &sample);
    }
}

static void read_readings(struct decoder *decoder)
{
    size_t count = within_limit(decoder, read_u32(decoder), SEGMENT_MAX_READINGS, "readings");
    for (size_t i = 0; i < count && !decoder->in.failed; i++) {
        struct reading reading;
        uint32_t subject = varint_read_index(&decoder->in, decoder->threads.count + 1);
        reading.thread = subject ? decoder->threads.ids[subject - 1] : WHOLE_CONTAINER;
        reading.metric = read_u32(decoder);
        reading.value = varint_read(&decoder->in, UINT64_MAX);
        if (reading.metric < METRIC_COUNT)
            profile_add_reading(decoder->into, reading);
    }
}

static int read_tables(struct decoder *decoder, struct error *err)
{
    read_strings(decoder);
    read_frames(decoder);
    read_stacks(decoder);
    read_threads(decoder);
    read_samples(decoder, profile_add_sample);
    if (decoder->version >= SEGMENT_VERSION_READINGS) {
        read_samples(decoder, profile_add_wait);
        read_readings(decoder);
    }
    if (decoder->excess)
        return error_set(err, ERROR_TOO_LARGE, "the segment has more than the limit of %zu %s",
                         decoder->limit, decoder->excess);
    if (decoder->in.failed || decoder->in.at != decoder->in.end)
        return error_invalid(err, "the segment is damaged: its tables are malformed");
    return 0;
}

int segment_decode(const void *bytes, size_t size, struct segment_info *info, struct profile *into,
                   struct error *err)
{
    AUTO_BUFFER struct buffer body = { 0 };
    uint32_t version = 0;
    if (envelope_open(bytes, size, &version, &body, err) < 0)
        return -1;
    const uint8_t *start = (const uint8_t *)buffer_text(&body);
    struct varint_reader in = { .at = start, .end = start + body.size };
    struct segment_info found = { 0 };
    read_info(&in, version, &found);
    AUTO_PROFILE struct profile *scratch = into ? NULL : profile_new();
    AUTO(decoder_free) struct decoder decoder = { in, version, into ?: scratch };
    if (read_tables(&decoder, err) < 0) {
        json_decref(found.findings);
        profile_clear(decoder.into);
        return -1;
    }
    *info = found;
    return 0;
}
