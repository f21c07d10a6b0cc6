/* Carries out one order at a time, from its acceptance to its end, into the outbox. */
#pragma once

#include "agent/environment.h"
#include "agent/outbox.h"
#include "base/json.h"
#include "sampler/budget.h"

#include <sys/types.h>

struct executor {
    struct outbox *outbox;
    struct recording_state *state;  /* in the outbox's memory */
    const struct shared_room *room; /* may be NULL */
    pid_t pid;                      /* of the recording process, or 0 */
    int64_t kill_ms;                /* once it was asked to stop; on the monotonic clock */
    bool is_for_watches;
    int64_t started_ms; /* of its process; monotonic, like the next */
    int64_t restart_ms; /* not before then, for a watch whose process died */
};

/* `order` is as the controller sends it. If no process can record it, it is ended at once. */
void executor_start(struct executor *executor, const json_t *order,
                    const struct agent_environment *environment);
/* Asks for the window to end. Called again too long after, it kills any process but a relay. */
void executor_stop(struct executor *executor);
/* Frees a recording process's memory: `at_once`, or after its last segment. */
void executor_give_way(struct executor *executor, bool at_once);
/* Ends the current order, if there is one, once its process is gone. `fate` says how that went,
 * and becomes a finding if it had not written its last segment. A relay's unfinished order stays
 * current, as its recording has gone on, and so does a watch: give it to executor_start again. */
void executor_conclude(struct executor *executor, const char *fate);
/* Ends a watch that waits for its process to be started again. */
void executor_abandon(struct executor *executor);
/* Whether any executor has been given this order before. */
bool executor_has_taken(struct outbox *outbox, const char *id);
/* For the profiler of that name, which may be NULL. */
void executor_stage(const char *name);
