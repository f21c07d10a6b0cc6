#include "formats/unpack.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

enum {
    CHUNK_BYTES = 1 << 16,
    MAX_WHOLE_BYTES = 384 << 20,
};

int unpack_open(const char *path, gzFile *file, struct error *err)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return error_errno(err, errno, "cannot be opened");
    if (!S_ISREG(status.st_mode))
        return error_set(err, ERROR_UNKNOWN_FORMAT, "not a regular file");
    if (!(*file = gzdopen(fd, "r")))
        return error_errno(err, errno, "cannot be opened");
    fd = -1;
    gzbuffer(*file, CHUNK_BYTES);
    return 0;
}

int unpack_read(gzFile file, void *bytes, unsigned size, struct error *err)
{
    int got = gzread(file, bytes, size), problem = Z_OK;
    gzerror(file, &problem);
    if (got > 0 || problem == Z_OK)
        return got;
    if (problem == Z_ERRNO)
        return error_errno(err, errno, "cannot be read");
    return error_set(err, ERROR_CORRUPT, "its gzip data is %s",
                     problem == Z_BUF_ERROR ? "cut off" : "damaged");
}

int unpack_whole(const char *path, struct buffer *out, struct error *err)
{
    AUTO_GZIP_FILE gzFile file = NULL;
    if (unpack_open(path, &file, err) < 0)
        return -1;
    char chunk[CHUNK_BYTES];
    int got;
    while ((got = unpack_read(file, chunk, sizeof chunk, err)) > 0) {
        if (out->size + (size_t)got > MAX_WHOLE_BYTES)
            return error_set(err, ERROR_TOO_LARGE, "it holds more than the limit of %d MiB",
                             MAX_WHOLE_BYTES >> 20);
        buffer_append(out, chunk, (size_t)got);
    }
    return got;
}

size_t unpack_mark_size(const char *bytes, size_t size)
{
    size_t mark = strlen(BYTE_ORDER_MARK);
    return size >= mark && memcmp(bytes, BYTE_ORDER_MARK, mark) == 0 ? mark : 0;
}
