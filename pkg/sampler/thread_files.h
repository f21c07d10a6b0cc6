/* The files of a thread in /proc that are read again and again. Opening one costs more than reading
 * it, so they can be kept open. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

enum thread_file {
    THREAD_SCHEDSTAT,
    THREAD_STAT,
    THREAD_SYSCALL,
    THREAD_WCHAN,
    THREAD_FILE_COUNT,
};

struct thread_files {
    pid_t pid;
    pid_t tid;
    int fds[THREAD_FILE_COUNT];
};

struct thread_files thread_files_of(pid_t pid, pid_t tid);
/* As a string, which is empty on failure. */
bool thread_files_read(const struct thread_files *files, enum thread_file file, char *text,
                       size_t size);
/* Returns how many descriptors that took, or -1 if there are none to spare. */
int thread_files_keep(struct thread_files *files, enum thread_file file);
unsigned thread_files_count_open(const struct thread_files *files);
/* They can still be read afterwards. */
void thread_files_close(struct thread_files *files);
