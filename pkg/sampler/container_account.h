/* The kernel's account of the target's container, or of whatever cgroups the target is in. */
#pragma once

#include "sampler/batch.h"
#include "sampler/cgroup_meter.h"

#define MAX_GENERATIONS 16

struct container_account {
    bool in_pod;
    struct cgroup_meter *meter;
    char *groups; /* the text of /proc/PID/cgroup that the meter was made for */
    /* Of each hierarchy whose use counts as the job's until a stranger shows: its folder, or -1. */
    int watched[HIERARCHY_COUNT];
    pid_t launchers[MAX_GENERATIONS]; /* our own ancestors that hold little memory */
    bool shares_memory;
    struct cgroup_figures settled;
    int unclaimed_kill_segments;
};

void container_account_free(struct container_account *account);
/* Finds the cgroups of `pid`, or with 0 keeps the same, and leaves out those that others share. */
void container_account_follow(struct container_account *account, const struct process_table *table,
                              pid_t pid);
/* Adds the readings since the last call. `has_lost_process` says that one of the job's has ended
 * since then. With no batch it only starts the count. */
void container_account_settle(struct container_account *account, struct batch *batch,
                              bool has_lost_process);
