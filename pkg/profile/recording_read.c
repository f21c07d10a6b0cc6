#include "profile/recording.h"

#include "base/clock.h"
#include "profile/chain_decode.h"

#include <sys/param.h>
#define ZLIB_CONST
#include <zlib.h>

/* One second follows another with no time between, but for a step of the clock. */
#define SHORTEST_GAP_MS 500

struct recording_reader {
    int64_t from_ms, to_ms;
    recording_visit *visit;
    void *context;
    struct chain chain;
    z_stream stream;
    int64_t chain_ms;
    uint32_t next_index; /* 0 if the chain cannot be read on */
    uint32_t visits;
    int64_t read_ms; /* the end of the last chunk that could be read */
};

static bool inflate_more(z_stream *stream, const void *bytes, size_t size, struct buffer *body)
{
    uint8_t piece[16 << 10];
    stream->next_in = bytes;
    stream->avail_in = (uInt)size;
    do {
        stream->next_out = piece;
        stream->avail_out = sizeof piece;
        int result = inflate(stream, Z_SYNC_FLUSH);
        if ((result != Z_OK && result != Z_BUF_ERROR) || body->size > CHAIN_MAX_BODY_SIZE)
            return false;
        buffer_append(body, piece, sizeof piece - stream->avail_out);
    } while (stream->avail_out == 0);
    return true;
}

static void note_gap(const struct recording_reader *reader, const struct chunk *chunk,
                     struct segment_info *info)
{
    int64_t since_ms = MAX(reader->read_ms, reader->from_ms);
    if (!reader->read_ms || chunk->start_ms - since_ms < SHORTEST_GAP_MS)
        return;
    json_t *message = json_textf("The recording has nothing for the %.0f s from %s.",
                                 MAX((double)(chunk->start_ms - since_ms) / SECOND_MS, 1),
                                 clock_format(since_ms, 0).text);
    info->findings = info->findings ?: json_array();
    json_array_append_new(info->findings,
                          json_pack("{ss ss so ss}", "code", "RecordingHasGap", "severity",
                                    "warning", "message", message, "remedy", RECORDING_GAP_REMEDY));
}

/* Returns whether the chunk is the next that can be read. */
static bool follow_chain(struct recording_reader *reader, const struct chunk *chunk)
{
    if (chunk->index > 0 || chunk->chain_ms <= reader->chain_ms)
        return chunk->chain_ms == reader->chain_ms && chunk->index > 0 &&
               chunk->index == reader->next_index;
    chain_reset(&reader->chain);
    inflateReset(&reader->stream);
    reader->chain_ms = chunk->chain_ms;
    return true;
}

static int read_chunk(struct recording_reader *reader, const struct chunk *chunk, struct error *err)
{
    if (chunk->start_ms >= reader->to_ms || !follow_chain(reader, chunk))
        return 0;
    reader->next_index = 0;
    AUTO_BUFFER struct buffer body = { 0 };
    if (!inflate_more(&reader->stream, chunk->payload, chunk->payload_size, &body) ||
        !inflate_more(&reader->stream, CHAIN_FLUSH_MARK, sizeof CHAIN_FLUSH_MARK - 1, &body))
        return error_invalid(err, "the recording is damaged: it does not decompress");
    AUTO_PROFILE struct profile *profile = chunk->end_ms > reader->from_ms ? profile_new() : NULL;
    struct segment_info info = { .number = reader->visits };
    int result = chain_decode(&reader->chain, chunk, &body, &info, profile, err);
    if (result == 0) {
        note_gap(reader, chunk, &info);
        reader->next_index = chunk->index + 1;
        reader->read_ms = chunk->end_ms;
    }
    if (result == 0 && profile) {
        reader->visits++;
        result = reader->visit(reader->context, &info, profile, err);
    }
    json_decref(info.findings);
    return result;
}

int recording_reader_add(struct recording_reader *reader, const void *pack, size_t size,
                         struct error *err)
{
    struct chunk chunk;
    for (size_t at = 0; at < size; at += chunk.size)
        if (chunk_open((const char *)pack + at, size - at, &chunk, err) < 0 ||
            read_chunk(reader, &chunk, err) < 0)
            return -1;
    return 0;
}

struct recording_reader *recording_reader_new(int64_t from_ms, int64_t to_ms,
                                              recording_visit *visit, void *context)
{
    struct recording_reader *reader = xcalloc(1, sizeof *reader);
    *reader = (struct recording_reader){ from_ms, to_ms, visit, context };
    if (inflateInit2(&reader->stream, CHAIN_WINDOW_BITS) != Z_OK)
        abort(); /* out of memory, as in xcalloc */
    return reader;
}

void recording_reader_free(struct recording_reader *reader)
{
    if (!reader)
        return;
    inflateEnd(&reader->stream);
    chain_free(&reader->chain);
    free(reader);
}
