/* What a sleeping thread waits in. */
#pragma once

#include "sampler/arch.h"
#include "sampler/thread_files.h"

#define WAITING_MARKER "[waiting]"
#define PAGE_FAULT_MARKER "[waiting in a page fault]"
#define STOPPED_MARKER "[stopped]"

struct waiting {
    char marker[80];            /* such as "[waiting in futex]" */
    struct registers registers; /* the stack pointer and program counter, if we may know them */
    bool awaits_page;           /* in a system call or a page fault: the kernel did not say which */
};

/* False for a process of another user, whatever capabilities the agent has. */
bool waiting_shows_registers(pid_t pid);
struct waiting waiting_observe(const struct thread_files *files);
/* From the texts of /proc/PID/syscall, which only the process's own user may read, and of wchan,
 * the kernel function that sleeps. Either may be empty. */
struct waiting waiting_parse(const char *syscall_text, const char *wait_channel);
