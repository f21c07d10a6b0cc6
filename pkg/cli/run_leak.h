/* The profile of memory that `podprof run --watch` takes of a process that keeps growing. */
#pragma once

#include <sys/types.h>

/* Starts a podprof of its own, which prints its verdict. Returns its id, or 0. */
pid_t run_leak_start(pid_t target, const char *folder);
/* Ends its window, and waits for its report. It takes 0. */
void run_leak_finish(pid_t profiler);
