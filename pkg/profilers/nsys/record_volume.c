#include "profilers/nsys/record_volume.h"

#include "base/file.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

/* The state of a window with all the slices that it may have. */
#define SPARE_BYTES (256 << 10)

static struct flock lock_on(enum volume_lock which)
{
    return (struct flock){ .l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = which, .l_len = 1 };
}

bool volume_take_lock(int fd, enum volume_lock which)
{
    struct flock lock = lock_on(which);
    return fcntl(fd, F_SETLK, &lock) == 0;
}

bool volume_is_locked(int fd, enum volume_lock which)
{
    struct flock lock = lock_on(which);
    return fcntl(fd, F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

void volume_keep_spare(int folder)
{
    unlinkat(folder, VOLUME_SPARE, 0);
    AUTO_CLOSE int fd = openat(folder, VOLUME_SPARE, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    if (fd >= 0)
        posix_fallocate(fd, 0, SPARE_BYTES);
}

void volume_write_into_spare(int folder, const char *name, const json_t *value)
{
    AUTO_FREE char *text = json_dumps(value, JSON_COMPACT);
    AUTO_CLOSE int fd =
        openat(folder, VOLUME_SPARE, O_WRONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    struct error ignored;
    if (fd >= 0 && file_write_fd(fd, text, strlen(text), &ignored) == 0 &&
        ftruncate(fd, (off_t)strlen(text)) == 0)
        renameat(folder, VOLUME_SPARE, folder, name);
}
