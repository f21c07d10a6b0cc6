#include "profile/envelope.h"

#include "base/memory.h"

#include <endian.h>
#include <libdeflate.h>
#include <string.h>

#define MAGIC "PPROFSEG"

/* Little-endian. The magic and the version keep their places in every version. */
struct header {
    char magic[sizeof MAGIC - 1];
    uint32_t version;
    uint32_t body_size;
    uint32_t packed_size;
    uint32_t checksum; /* CRC-32 of the fields above and the packed body */
};

/* It runs in the workload's pod each second, so speed counts for more than size. */
enum {
    FASTEST_LEVEL = 1,
};

static uint32_t checksum(const struct header *header, const uint8_t *packed, size_t size)
{
    uint32_t crc = libdeflate_crc32(0, header, offsetof(struct header, checksum));
    return libdeflate_crc32(crc, packed, size);
}

void envelope_seal(uint32_t version, const struct buffer *body, struct buffer *out)
{
    struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(FASTEST_LEVEL);
    if (!compressor)
        abort(); /* out of memory, as in xcalloc */
    size_t room = libdeflate_zlib_compress_bound(compressor, body->size);
    AUTO_FREE uint8_t *packed = xreallocarray(NULL, room, 1);
    size_t packed_size =
        libdeflate_zlib_compress(compressor, buffer_text(body), body->size, packed, room);
    libdeflate_free_compressor(compressor);

    struct header header = {
        .version = htole32(version),
        .body_size = htole32((uint32_t)body->size),
        .packed_size = htole32((uint32_t)packed_size),
    };
    memcpy(header.magic, MAGIC, sizeof header.magic);
    header.checksum = htole32(checksum(&header, packed, packed_size));
    buffer_append(out, &header, sizeof header);
    buffer_append(out, packed, packed_size);
}

static int read_header(const void *bytes, size_t size, struct header *header, struct error *err)
{
    if (size == 0)
        return error_invalid(err, "the segment is empty");
    if (memcmp(bytes, MAGIC, size < sizeof header->magic ? size : sizeof header->magic) != 0)
        return error_set(err, ERROR_UNKNOWN_FORMAT, "not a podprof segment");
    if (size < sizeof *header)
        return error_invalid(err, "the segment is cut off after %zu bytes", size);
    memcpy(header, bytes, sizeof *header);

    if (le32toh(header->version) > SEGMENT_VERSION_NEWEST)
        return error_set(err, ERROR_UNSUPPORTED,
                         "the segment has format version %u, and this podprof reads up to "
                         "version %d: upgrade podprof",
                         le32toh(header->version), SEGMENT_VERSION_NEWEST);
    size_t expected = sizeof *header + le32toh(header->packed_size);
    if (size < expected)
        return error_invalid(err, "the segment is cut off after %zu of %zu bytes", size, expected);
    if (size > expected)
        return error_invalid(err, "the segment is damaged: %zu bytes follow its end",
                             size - expected);
    return 0;
}

int envelope_open(const void *bytes, size_t size, uint32_t *version, struct buffer *body,
                  struct error *err)
{
    struct header header;
    if (read_header(bytes, size, &header, err) < 0)
        return -1;
    const uint8_t *packed = (const uint8_t *)bytes + sizeof header;
    size_t packed_size = size - sizeof header;
    if (checksum(&header, packed, packed_size) != le32toh(header.checksum))
        return error_invalid(err, "the segment is damaged: its checksum does not match");

    size_t body_size = le32toh(header.body_size);
    if (body_size > ENVELOPE_MAX_SIZE)
        return error_set(err, ERROR_TOO_LARGE, "the segment holds %zu bytes, over the limit of %d",
                         body_size, ENVELOPE_MAX_SIZE);
    AUTO_FREE uint8_t *unpacked = xreallocarray(NULL, body_size + 1, 1);
    struct libdeflate_decompressor *decompressor = libdeflate_alloc_decompressor();
    if (!decompressor)
        abort();
    enum libdeflate_result result =
        libdeflate_zlib_decompress(decompressor, packed, packed_size, unpacked, body_size, NULL);
    libdeflate_free_decompressor(decompressor);
    if (result != LIBDEFLATE_SUCCESS)
        return error_invalid(err, "the segment is damaged: it does not decompress");
    *version = le32toh(header.version);
    buffer_append(body, unpacked, body_size);
    return 0;
}
