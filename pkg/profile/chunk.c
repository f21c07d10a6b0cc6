#include "profile/chunk.h"

#include "profile/varint.h"

#include <endian.h>
#include <string.h>
#include <sys/param.h>
#include <zlib.h>

#define MAGIC "PPW"

/* The magic and the version keep their places in every version. Varints follow. */
struct header {
    char magic[sizeof MAGIC - 1];
    uint8_t version;
    uint32_t checksum; /* little-endian CRC-32 of all that follows it */
};

static uint32_t checksum(const void *bytes, size_t size)
{
    return htole32((uint32_t)crc32_z(0, bytes, size));
}

void chunk_seal(const struct chunk *chunk, struct buffer *out)
{
    AUTO_BUFFER struct buffer rest = { 0 };
    varint_append(&rest, (uint64_t)chunk->chain_ms);
    varint_append(&rest, chunk->index);
    varint_append(&rest, zigzag((uint64_t)(chunk->start_ms - chunk->chain_ms)));
    varint_append(&rest, (uint64_t)(chunk->end_ms - chunk->start_ms));
    varint_append_bytes(&rest, chunk->payload, chunk->payload_size);
    struct header header = { .version = CHUNK_FORMAT_VERSION,
                             .checksum = checksum(rest.data, rest.size) };
    memcpy(header.magic, MAGIC, sizeof header.magic);
    buffer_append(out, &header, sizeof header);
    buffer_append(out, rest.data, rest.size);
}

int chunk_open(const void *bytes, size_t size, struct chunk *chunk, struct error *err)
{
    struct header header;
    if (memcmp(bytes, MAGIC, MIN(size, sizeof header.magic)) != 0)
        return error_set(err, ERROR_UNKNOWN_FORMAT, "not a podprof recording");
    if (size < sizeof header)
        return error_invalid(err, "the recording is cut off");
    memcpy(&header, bytes, sizeof header);
    if (header.version > CHUNK_FORMAT_VERSION)
        return error_set(err, ERROR_UNSUPPORTED,
                         "the recording has format version %u, and this podprof reads up to "
                         "version %d: upgrade podprof",
                         header.version, CHUNK_FORMAT_VERSION);

    const uint8_t *rest = (const uint8_t *)bytes + sizeof header;
    struct varint_reader in = { rest, (const uint8_t *)bytes + MIN(size, CHUNK_MAX_SIZE) };
    struct chunk found = { .chain_ms = (int64_t)varint_read(&in, CHUNK_MAX_TIME_MS) };
    found.index = (uint32_t)varint_read(&in, INT32_MAX);
    found.start_ms = found.chain_ms + (int64_t)unzigzag(varint_read(&in, 2 * CHUNK_MAX_TIME_MS));
    found.end_ms = found.start_ms + (int64_t)varint_read(&in, CHUNK_MAX_TIME_MS);
    found.payload = varint_read_bytes(&in, CHUNK_MAX_SIZE, &found.payload_size);
    if (in.failed || !header.version || !found.chain_ms || found.start_ms <= 0 ||
        found.end_ms > CHUNK_MAX_TIME_MS)
        return error_invalid(err, "the recording is cut off or damaged");
    if (checksum(rest, (size_t)(in.at - rest)) != header.checksum)
        return error_invalid(err, "the recording is damaged: a checksum does not match");
    found.size = (size_t)(in.at - (const uint8_t *)bytes);
    *chunk = found;
    return 0;
}
