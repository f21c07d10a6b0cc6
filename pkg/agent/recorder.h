/* Carries out one order at a time, from its acceptance to its end, into the outbox. */
#pragma once

#include "agent/environment.h"
#include "agent/outbox.h"
#include "base/json.h"
#include "sampler/budget.h"

#include <sys/types.h>

struct recorder {
    struct outbox *outbox;
    struct recording_state *state;  /* in the outbox's memory */
    const struct shared_room *room; /* may be NULL */
    pid_t pid;                      /* of the recording process, or 0 */
    int64_t kill_ms;                /* once it was asked to stop; on the monotonic clock */
};

/* `order` is as the controller sends it. If no process can record it, it is ended at once. */
void recorder_start(struct recorder *recorder, const json_t *order,
                    const struct agent_environment *environment);
/* Asks for the window to end. Called again too long after, it kills a sampler's process. */
void recorder_stop(struct recorder *recorder);
/* Frees a sampler's memory: `at_once`, or after its last segment. */
void recorder_give_way(struct recorder *recorder, bool at_once);
/* Ends the current order, if there is one, once its process is gone. `fate` says how that went,
 * and becomes a finding if it had not written its last segment. An unfinished nsys order stays
 * current, as the launcher has gone on with it: give it to recorder_start again. */
void recorder_conclude(struct recorder *recorder, const char *fate);
/* Whether any recorder has been given this order before. */
bool recorder_has_taken(struct outbox *outbox, const char *id);
