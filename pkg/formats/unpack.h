/* Reads a file that may be gzipped. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#include <zlib.h>

/* Fails for anything but a regular file. */
int unpack_open(const char *path, gzFile *file, struct error *err);
/* Returns how many bytes it has read, 0 at the end, or -1. */
int unpack_read(gzFile file, void *bytes, unsigned size, struct error *err);
int unpack_whole(const char *path, struct buffer *out, struct error *err);
/* The size of the byte order mark that an editor may have put first, or 0. */
size_t unpack_mark_size(const char *bytes, size_t size);

static inline void cleanup_gzip_file(gzFile *file)
{
    gzclose(*file);
}

#define AUTO_GZIP_FILE AUTO(cleanup_gzip_file)
