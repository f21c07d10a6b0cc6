/* The input is a pack of a watch's recording. It is also read as the body of one second, which
 * gets it past the checksum and the compression. */
#include "profile/recording.h"
#include "../random_segment.h"
#include "../target.h"
#include "profile/chain_decode.h"
#include "watch/detector.h"

#include <zlib.h>

enum {
    SECONDS = 3,
};

static void add_body(struct inputs *seeds, const struct buffer *pack)
{
    struct chunk chunk;
    struct error err;
    uint8_t body[8192];
    REQUIRE(chunk_open(pack->data, pack->size, &chunk, &err) == 0);
    z_stream stream = { (Bytef *)chunk.payload, (uInt)chunk.payload_size, .next_out = body,
                        .avail_out = sizeof body };
    REQUIRE(inflateInit2(&stream, CHAIN_WINDOW_BITS) == Z_OK);
    inflate(&stream, Z_SYNC_FLUSH);
    inputs_add(seeds, body, stream.total_out);
    inflateEnd(&stream);
}

static void seed(struct inputs *seeds)
{
    struct chance chance = chance_new(1);
    for (size_t samples = 0; samples < 12; samples += 3) {
        struct recording_writer *writer = recording_writer_new(DAY_MS);
        AUTO_BUFFER struct buffer pack = { 0 };
        for (uint32_t number = 0; number < SECONDS; number++) {
            AUTO_SEGMENT struct segment segment = random_segment(&chance, number, samples);
            recording_write(writer, &segment.info, segment.profile, &pack);
        }
        recording_writer_free(writer);
        inputs_add(seeds, pack.data, pack.size);
        add_body(seeds, &pack);
    }
}

/* Whatever is read must be fit for a report, and for the detector. */
static int visit(void *detector, const struct segment_info *info, const struct profile *profile,
                 struct error *err)
{
    (void)err;
    AUTO_BUFFER struct buffer bytes = { 0 };
    AUTO_SEGMENT struct segment again = { 0 };
    segment_encode(info, profile, &bytes);
    REQUIRE(segment_read(bytes.data, bytes.size, &again));
    detector_add(detector, profile, info);
    return 0;
}

static bool read_body(const struct buffer *input, struct detector *detector)
{
    const struct chunk chunk = { SECOND_MS, 0, SECOND_MS, 2 * SECOND_MS };
    struct chain chain = { 0 };
    struct error err;
    AUTO_SEGMENT struct segment second = { .profile = profile_new() };
    chain_reset(&chain);
    bool is_read = chain_decode(&chain, &chunk, input, &second.info, second.profile, &err) == 0;
    chain_free(&chain);
    return is_read && visit(detector, &second.info, second.profile, &err) == 0;
}

static bool run(const struct buffer *input)
{
    struct detector *detector = detector_new(&(struct detector_config){ ALARM_ALL_KINDS });
    struct recording_reader *reader = recording_reader_new(0, INT64_MAX, visit, detector);
    struct error err;
    bool is_read = recording_reader_add(reader, buffer_text(input), input->size, &err) == 0 ||
                   read_body(input, detector);
    recording_reader_free(reader);
    detector_free(detector);
    return is_read;
}

const struct target recording_target = {
    "recording", "profile/chain profile/chunk profile/recording", 8192, seed, run, "PPW"
};
