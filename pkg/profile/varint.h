/* Unsigned LEB128, which segments, pprof's protocol buffers and report.html all use. */
#pragma once

#include "base/buffer.h"

#include <stdbool.h>
#include <stdint.h>

void varint_append(struct buffer *out, uint64_t value);
/* The size, then the bytes. */
void varint_append_bytes(struct buffer *out, const void *bytes, size_t size);

/* Makes a difference that is near 0 on either side a small number. */
static inline uint64_t zigzag(uint64_t difference)
{
    return difference << 1 ^ -(difference >> 63);
}

static inline uint64_t unzigzag(uint64_t value)
{
    return value >> 1 ^ -(value & 1);
}

/* Once a read has failed, `failed` stays set and every read gives 0. */
struct varint_reader {
    const uint8_t *at;
    const uint8_t *end;
    bool failed;
};

/* varint_read for any length, and for whatever fails. */
uint64_t varint_read_long(struct varint_reader *reader, uint64_t max);

/* Fails on a value above `max`. */
static inline uint64_t varint_read(struct varint_reader *reader, uint64_t max)
{
    /* Nearly all values have one byte or two, in no order that a branch could predict. */
    const uint8_t *at = reader->at;
    if (reader->end - at >= 2 && !(at[0] & at[1] & 0x80)) {
        unsigned more = at[0] >> 7, value = (at[0] & 0x7fU) | (at[1] & -more) << 7;
        if (value <= max) {
            reader->at = at + 1 + more;
            return value;
        }
    }
    return varint_read_long(reader, max);
}

/* Marks the reader as failed, and returns 0. */
uint32_t varint_fail(struct varint_reader *reader);

/* Reads an index into a table of `count` entries. */
static inline uint32_t varint_read_index(struct varint_reader *reader, size_t count)
{
    return count > 0 ? (uint32_t)varint_read(reader, count - 1) : varint_fail(reader);
}

/* The result points into the input and does not end in a NUL. */
const char *varint_read_bytes(struct varint_reader *reader, size_t max_size, size_t *size);
/* Copies such bytes as a string, which must fit in `capacity` with its NUL. */
void varint_read_text(struct varint_reader *reader, char *text, size_t capacity);
