/* The memory that a container's cgroup is charged for, on cgroup v1 or v2. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct cgroup;

/* Through the mounts of a process in that container. NULL if they are closed to us or have none. */
struct cgroup *cgroup_open(pid_t pid);
void cgroup_free(struct cgroup *cgroup);
/* What the kernel could not take back: all but the page cache of files and the caches of their
 * names. Fails once the container has gone. */
bool cgroup_read_held(const struct cgroup *cgroup, int64_t *bytes);
/* 0 is none. */
int64_t cgroup_limit(const struct cgroup *cgroup);
