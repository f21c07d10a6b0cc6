/* What surrounds one second of a recording: its version, checksum, time and place in its chain.
 * This is all that the controller and the agent's worker read of it. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#include <stdbool.h>
#include <stdint.h>

#define CHUNK_FORMAT_VERSION 1
#define CHUNK_MAX_SIZE (2 << 20)
/* In the year 2248. It fits in nanoseconds with room to spare, and in 13 digits. */
#define CHUNK_MAX_TIME_MS ((INT64_C(1) << 43) - 1)

struct chunk {
    int64_t chain_ms; /* when its chain began, which also names the chain */
    uint32_t index;   /* in the chain */
    int64_t start_ms, end_ms;
    const void *payload;
    size_t payload_size;
    size_t size; /* with the header; set by chunk_open */
};

void chunk_seal(const struct chunk *chunk, struct buffer *out);
/* Reads the chunk at the start of `bytes`, into which its payload points. The kind is
 * ERROR_UNSUPPORTED for a newer format version, and ERROR_UNKNOWN_FORMAT for no chunk. */
int chunk_open(const void *bytes, size_t size, struct chunk *chunk, struct error *err);
