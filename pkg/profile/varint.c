#include "profile/varint.h"

#include <string.h>

enum {
    MORE = 0x80,
    MAX_LENGTH = 10,
};

void varint_append(struct buffer *out, uint64_t value)
{
    uint8_t bytes[MAX_LENGTH];
    size_t size = 0;
    for (; value >= MORE; value >>= 7)
        bytes[size++] = (uint8_t)(value | MORE);
    bytes[size++] = (uint8_t)value;
    buffer_append(out, bytes, size);
}

void varint_append_bytes(struct buffer *out, const void *bytes, size_t size)
{
    varint_append(out, size);
    if (size > 0)
        buffer_append(out, bytes, size);
}

uint32_t varint_fail(struct varint_reader *reader)
{
    reader->failed = true;
    reader->at = reader->end;
    return 0;
}

uint64_t varint_read_long(struct varint_reader *reader, uint64_t max)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 7 * MAX_LENGTH && reader->at < reader->end; shift += 7) {
        uint8_t byte = *reader->at++;
        value |= (uint64_t)(byte & ~MORE) << shift;
        if (!(byte & MORE))
            return value <= max ? value : varint_fail(reader);
    }
    return varint_fail(reader);
}

const char *varint_read_bytes(struct varint_reader *reader, size_t max_size, size_t *size)
{
    *size = varint_read(reader, max_size);
    if (*size > (size_t)(reader->end - reader->at))
        *size = varint_fail(reader);
    const char *bytes = (const char *)reader->at;
    reader->at += *size;
    return bytes;
}

void varint_read_text(struct varint_reader *reader, char *text, size_t capacity)
{
    size_t size;
    const char *bytes = varint_read_bytes(reader, capacity - 1, &size);
    memcpy(text, bytes, size);
    text[size] = '\0';
}
