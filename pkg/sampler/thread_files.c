#include "sampler/thread_files.h"

#include "sampler/procfs.h"

#include <errno.h>

enum {
    NOT_KEPT = -1,
    REFUSED = -2, /* as `syscall` is, for another user's thread */
};

static const char *const names[THREAD_FILE_COUNT] = {
    [THREAD_SCHEDSTAT] = "schedstat",
    [THREAD_STAT] = "stat",
    [THREAD_SYSCALL] = "syscall",
    [THREAD_WCHAN] = "wchan",
};

struct thread_files thread_files_of(pid_t pid, pid_t tid)
{
    struct thread_files files = { pid, tid };
    for (enum thread_file file = 0; file < THREAD_FILE_COUNT; file++)
        files.fds[file] = NOT_KEPT;
    return files;
}

bool thread_files_read(const struct thread_files *files, enum thread_file file, char *text,
                       size_t size)
{
    return files->fds[file] == NOT_KEPT
               ? proc_read_thread_file(files->pid, files->tid, names[file], text, size)
               : proc_reread(files->fds[file], text, size);
}

int thread_files_keep(struct thread_files *files, enum thread_file file)
{
    if (files->fds[file] != NOT_KEPT)
        return 0;
    AUTO_CLOSE int fd = proc_open_thread_file(files->pid, files->tid, names[file]);
    if (fd < 0) {
        files->fds[file] = errno == EACCES ? REFUSED : NOT_KEPT;
        return 0;
    }
    /* perf may yet need descriptors, and comes first. */
    if (fd >= sysconf(_SC_OPEN_MAX) / 4)
        return -1;
    files->fds[file] = TAKE_FD(fd);
    return 1;
}

unsigned thread_files_count_open(const struct thread_files *files)
{
    unsigned count = 0;
    for (enum thread_file file = 0; file < THREAD_FILE_COUNT; file++)
        count += files->fds[file] >= 0;
    return count;
}

void thread_files_close(struct thread_files *files)
{
    for (enum thread_file file = 0; file < THREAD_FILE_COUNT; file++)
        cleanup_close(&files->fds[file]);
    *files = thread_files_of(files->pid, files->tid);
}
