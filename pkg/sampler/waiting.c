#include "sampler/waiting.h"

#include "sampler/procfs.h"

#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>

#define CALL(name)                                                                                 \
    {                                                                                              \
        SYS_##name, #name                                                                          \
    }

/* Those that commonly block. */
static const struct {
    long number;
    const char *name;
} system_calls[] = {
    CALL(futex),      CALL(read),         CALL(write),          CALL(readv),
    CALL(writev),     CALL(pread64),      CALL(pwrite64),       CALL(ppoll),
    CALL(pselect6),   CALL(epoll_pwait),  CALL(nanosleep),      CALL(clock_nanosleep),
    CALL(wait4),      CALL(waitid),       CALL(accept),         CALL(accept4),
    CALL(connect),    CALL(recvfrom),     CALL(recvmsg),        CALL(sendto),
    CALL(sendmsg),    CALL(sendfile),     CALL(splice),         CALL(ioctl),
    CALL(openat),     CALL(close),        CALL(fsync),          CALL(fdatasync),
    CALL(flock),      CALL(fcntl),        CALL(mmap),           CALL(munmap),
    CALL(clone),      CALL(execve),       CALL(rt_sigsuspend),  CALL(rt_sigtimedwait),
    CALL(semtimedop), CALL(io_getevents), CALL(io_uring_enter),
#ifdef SYS_poll
    CALL(poll),       CALL(select),       CALL(epoll_wait),     CALL(pause),
    CALL(vfork),
#endif
};

/* The call that a kernel function's name gives away. The first match counts. */
static const struct {
    const char *part;
    const char *call;
} wait_channels[] = {
    { "futex", "futex" },
    { "nanosleep", "clock_nanosleep" },
    { "ep_poll", "epoll_wait" },
    { "epoll", "epoll_wait" },
    { "select", "select" },
    { "poll", "poll" },
    { "pipe_read", "read" },
    { "pipe_write", "write" },
    { "do_wait", "wait4" },
    { "accept", "accept" },
    { "sigsuspend", "rt_sigsuspend" },
    { "sigtimedwait", "rt_sigtimedwait" },
};

/* Where a thread sleeps that a signal, a debugger or a freezer has stopped. It still shows the
 * system call that this interrupted. */
static const char *const stop_channels[] = { "signal_stop", "ptrace_stop", "freezer_trap",
                                             "get_signal", "refrigerator" };

/* "NUMBER ARGUMENTS... SP PC", with -1 for a thread that is in no system call, or "running". */
static const char *parse_system_call(const char *text, struct registers *registers)
{
    char *cursor;
    long number = strtol(text, &cursor, 10);
    uint64_t sp = 0;
    uint64_t pc = 0;
    for (char *end; *cursor == ' '; cursor = end) {
        sp = pc;
        pc = strtoull(cursor, &end, 16);
        if (end == cursor)
            break;
    }
    if (!sp || !pc)
        return NULL;
    registers_set(registers, REGISTER_SP, sp);
    registers_set(registers, REGISTER_PC, pc);
    for (size_t i = 0; i < ARRAY_LENGTH(system_calls); i++)
        if (system_calls[i].number == number)
            return system_calls[i].name;
    return NULL;
}

static const char *parse_wait_channel(const char *text)
{
    for (size_t i = 0; i < ARRAY_LENGTH(wait_channels); i++)
        if (strstr(text, wait_channels[i].part))
            return wait_channels[i].call;
    return *text && *text != '0' ? text : NULL;
}

struct waiting waiting_parse(const char *syscall_text, const char *wait_channel)
{
    struct waiting waiting = { .marker = WAITING_MARKER };
    const char *call = parse_system_call(syscall_text, &waiting.registers);
    if (!call)
        call = parse_wait_channel(wait_channel);
    if (call)
        snprintf(waiting.marker, sizeof waiting.marker, "[waiting in %s]", call);
    bool is_page = strstr(wait_channel, "folio_") || strstr(wait_channel, "_page");
    waiting.awaits_page = is_page && !waiting.registers.known;
    if (is_page && waiting.registers.known && syscall_text[0] == '-')
        snprintf(waiting.marker, sizeof waiting.marker, PAGE_FAULT_MARKER);
    for (size_t i = 0; i < ARRAY_LENGTH(stop_channels); i++)
        if (strstr(wait_channel, stop_channels[i]))
            snprintf(waiting.marker, sizeof waiting.marker, STOPPED_MARKER);
    return waiting;
}

bool waiting_shows_registers(pid_t pid)
{
    char text[256];
    return proc_read_thread_file(pid, pid, "syscall", text, sizeof text);
}

struct waiting waiting_observe(const struct thread_files *files)
{
    char syscall_text[256];
    char wait_channel[64];
    thread_files_read(files, THREAD_SYSCALL, syscall_text, sizeof syscall_text);
    thread_files_read(files, THREAD_WCHAN, wait_channel, sizeof wait_channel);
    return waiting_parse(syscall_text, wait_channel);
}
