#include "agent/volume_files.h"

#include "base/file.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#define MAX_FILE_BYTES (16 << 20)

int volume_open_folder(int parent, const char *name, struct error *err)
{
    bool is_new = mkdirat(parent, name, 0777) == 0;
    if (!is_new && errno != EEXIST)
        return error_errno(err, errno, "create the folder %s", name);
    int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0)
        return error_errno(err, errno, "open the folder %s", name);
    if (is_new)
        fchmod(fd, 0777);
    return fd;
}

int volume_open_file(int folder, const char *name)
{
    AUTO_CLOSE int fd =
        openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    struct stat status;
    return fd >= 0 && fstat(fd, &status) == 0 && S_ISREG(status.st_mode) ? TAKE_FD(fd) : -1;
}

json_t *volume_read(int folder, const char *name)
{
    AUTO_CLOSE int fd = volume_open_file(folder, name);
    AUTO_BUFFER struct buffer text = { 0 };
    json_auto_t *value = NULL;
    struct error ignored;
    if (fd < 0 || file_read_fd(fd, MAX_FILE_BYTES, &text, &ignored) < 0 ||
        json_parse_object(text.data, text.size, &value, &ignored) < 0)
        return NULL;
    return json_integer_at(value, "formatVersion") == VOLUME_FORMAT_VERSION ? TAKE(value) : NULL;
}

int volume_write(int folder, const char *name, const json_t *value, struct error *err)
{
    AUTO_FREE char *text = json_dumps(value, JSON_COMPACT);
    AUTO_FREE char *temporary = xasprintf("%s.tmp", name);
    unlinkat(folder, temporary, 0);
    int fd = openat(folder, temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    if (fd < 0)
        return error_errno(err, errno, "create %s", name);
    fchmod(fd, 0644);
    int result = file_write_fd(fd, text, strlen(text), err);
    if ((close(fd) < 0 || (result == 0 && renameat(folder, temporary, folder, name) < 0)) &&
        result == 0)
        result = error_errno(err, errno, "save");
    return result < 0 ? error_wrap(err, "%s", name) : 0;
}

bool volume_has(int folder, const char *name)
{
    struct stat status;
    return fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) == 0;
}
