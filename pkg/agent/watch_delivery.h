/* Sends a watch's queue of the outbox. Each chunk goes to a replica's spool at once, and stays in
 * the queue until the store has it, so that it can be sent again to another replica. */
#pragma once

#include "agent/outbox.h"
#include "agent/uplink.h"

#include <semaphore.h>

/* Starts a thread that lasts as long as the process. Post the result when the queue has grown. */
sem_t *watch_delivery_start(struct outbox *outbox, struct uplink *uplink);
