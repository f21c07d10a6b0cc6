/* Watches how much is left of the memory limit that the agent shares with the workload. The
 * kernel's choice of a victim cannot be relied on: it takes a Burstable workload before us. */
#pragma once

#include "agent/environment.h"
#include "sampler/budget.h"

enum shortage {
    SHORTAGE_NONE,
    SHORTAGE_MILD,   /* end the window, deliver, and leave */
    SHORTAGE_SEVERE, /* there is no time to write a last segment */
    SHORTAGE_DIRE,   /* nor to deliver */
};

struct room;

/* NULL if the agent shares no limit. The others take NULL as endless room. */
struct room *room_new(const struct agent_environment *environment);
void room_free(struct room *room);
enum shortage room_check(struct room *room);
/* How long the next check can wait; -1 is for ever. */
int room_patience_ms(const struct room *room);
/* Shared with the processes that are forked later. */
struct shared_room *room_shared(const struct room *room);

/* Asks the kernel to kill this process and its children first. That takes no privilege. */
void room_volunteer(void);
