#include "privilege/calls.h"

#include "base/memory.h"

#include <fcntl.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#define WRITERS (CONFINE_RELAY | CONFINE_CONVERTER)
#define THREADED (CONFINE_SAMPLER | CONFINE_WORKER)
#define ALL (CONFINE_SAMPLER | CONFINE_RELAY | CONFINE_WORKER | CONFINE_CONVERTER)
#define CONTAINER 0

#define NEW_NAMESPACES                                                                             \
    (CLONE_NEWNS | CLONE_NEWCGROUP | CLONE_NEWUTS | CLONE_NEWIPC | CLONE_NEWUSER | CLONE_NEWPID |  \
     CLONE_NEWNET)

const struct allowed_calls allowed_calls[] = {
    /* malloc, and mapped files and sample buffers. */
    { "brk mmap munmap mremap mprotect madvise", ALL },
    /* Descriptors that are open already: the log, the outbox, a job's connection. */
    { "read readv pread64 write writev pwrite64 lseek close fcntl dup", ALL },
    /* Looking at files and listing folders. */
    { "fstat stat lstat newfstatat statx statfs fstatfs access faccessat faccessat2", ALL },
    { "getdents64 readlink readlinkat getcwd", ALL },
    /* Reading files: /proc, binaries, resolv.conf, the token. */
    { "openat", ALL, 2, O_ACCMODE | O_CREAT | O_TRUNC, O_RDONLY },
    /* Clocks, sleeps, locks, and the waits that a `struct cancel` ends. */
    { "clock_gettime clock_getres gettimeofday time nanosleep clock_nanosleep", ALL },
    { "futex sched_yield poll ppoll eventfd2 restart_syscall", ALL },
    /* Handling signals, and ending. */
    { "rt_sigaction rt_sigprocmask rt_sigreturn sigaltstack exit exit_group", ALL },
    /* abort(), which signals its own process. */
    { "tgkill", ALL, 0, UINT32_MAX, OWN_PID },
    /* Facts about itself and the machine, and seeds for hashes and keys. */
    { "getpid getppid gettid getuid geteuid getgid getegid getrusage", ALL },
    { "uname sysinfo sched_getaffinity getrandom", ALL },
    /* Reading and raising its own limits on open files and locked memory. */
    { "prlimit64", ALL, 0, UINT32_MAX, 0 },
    { "getrlimit setrlimit", ALL },

    /* Sampling. */
    { "perf_event_open", CONFINE_SAMPLER },
    { "ioctl", CONFINE_SAMPLER, 1, UINT32_MAX, PERF_EVENT_IOC_SET_OUTPUT },
    { "ioctl", CONFINE_SAMPLER, 1, UINT32_MAX, PERF_EVENT_IOC_ENABLE },
    /* Waiting for sample buffers to fill. */
    { "epoll_create1 epoll_ctl epoll_wait epoll_pwait epoll_pwait2", CONFINE_SAMPLER },
    /* Python's frames. Nothing can be written this way. */
    { "process_vm_readv", CONFINE_SAMPLER },
    /* Catchers, which move themselves to the CPU of a sample and wait for its signal. */
    { "sched_setaffinity sched_getattr sched_setattr", CONFINE_SAMPLER, 0, UINT32_MAX, 0 },
    { "rt_sigtimedwait", CONFINE_SAMPLER },
    /* Turning off read-ahead of its libraries. */
    { "fadvise64", CONFINE_SAMPLER },
    /* The target's files, resolved inside its root. No filter can see this call's flags. */
    { "openat2", CONFINE_SAMPLER },
    /* A copy of the vDSO for libelf. */
    { "memfd_create", CONFINE_SAMPLER },

    /* Orders for the launcher and its finished slices; a report's files. */
    { "openat mkdir mkdirat rename renameat renameat2 unlink unlinkat rmdir", WRITERS },
    { "ftruncate fsync fdatasync fchmod flock sendfile", WRITERS },
    /* A job's answer, on the connection that it came by; the worker's traffic. */
    { "sendto", CONFINE_CONVERTER | CONFINE_WORKER },

    /* HTTPS and DNS. */
    { "socket", CONFINE_WORKER, 0, UINT32_MAX, AF_INET },
    { "socket", CONFINE_WORKER, 0, UINT32_MAX, AF_INET6 },
    { "connect shutdown getsockopt setsockopt getsockname getpeername", CONFINE_WORKER },
    { "recvfrom recvmsg sendmsg sendmmsg", CONFINE_WORKER },
    { "ioctl", CONFINE_WORKER, 1, UINT32_MAX, FIONREAD },
    /* libcurl wakes its own threads through these. */
    { "socketpair pipe pipe2", CONFINE_WORKER },
    /* Threads, for uploads, name look-ups and catchers, but no processes. */
    { "clone", THREADED, 0, NEW_NAMESPACES | CLONE_THREAD, CLONE_THREAD },
    { "set_robust_list rseq", THREADED },
    /* Taking and giving back the outbox's blocks. */
    { "fallocate", CONFINE_WORKER | CONFINE_SAMPLER | CONFINE_RELAY },

    /* The runtime's last steps, the worker's start, the loader, and the start of libc. */
    { "execve open chdir fchdir dup2 dup3 close_range umask setsid", CONTAINER },
    { "arch_prctl set_tid_address", CONTAINER },
    /* The runtime changes user after it has loaded the profile, if privileges may be gained. */
    { "setuid setgid setresuid setresgid setgroups getgroups fchown", CONTAINER },
    /* The agent's first process starts, signals and reaps the others. */
    { "clone", CONTAINER, 0, NEW_NAMESPACES, 0 },
    { "wait4 waitid kill tgkill signalfd4", CONTAINER },
    /* They drop capabilities and confine themselves. */
    { "prctl capget capset seccomp", CONTAINER },
    { 0 },
};

static json_t *profile_rule(const struct allowed_calls *row)
{
    json_t *rule = json_pack("{ss s[]}", "action", "SCMP_ACT_ALLOW", "names");
    AUTO_FREE char *copy = xstrdup(row->names);
    for (char *rest = copy, *name; (name = strsep(&rest, " "));)
        json_array_append_new(json_at(rule, "names"), json_string(name));
    if (row->mask)
        json_object_set_new(rule, "args",
                            json_pack("[{si sI sI ss}]", "index", row->argument, "value",
                                      (json_int_t)row->mask, "valueTwo", (json_int_t)row->value,
                                      "op", "SCMP_CMP_MASKED_EQ"));
    return rule;
}

json_t *calls_container_profile(void)
{
    /* On ENOSYS libc falls back to clone, whose flags a filter can see. */
    json_t *rules = json_pack("[{s[s] ss si}]", "names", "clone3", "action", "SCMP_ACT_ERRNO",
                              "errnoRet", ENOSYS);
    for (const struct allowed_calls *row = allowed_calls; row->names; row++)
        if (row->value != OWN_PID)
            json_array_append_new(rules, profile_rule(row));
    return json_pack("{ss so}", "defaultAction", "SCMP_ACT_ERRNO", "syscalls", rules);
}
