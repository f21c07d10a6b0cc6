/* Caps on the Captures that record at once, of which an agent has one. The leader keeps the count
 * in memory, and rebuilds it from the Captures' status. A Capture is named by its key,
 * NAMESPACE/NAME. Safe from any thread.
 */
#pragma once

#include "api/status.h"
#include "base/clock.h"
#include "base/json.h"
#include "kube/queue.h"
#include "profilers/profiler.h"

#include <stdbool.h>

/* A long delay is waited out holding neither a budget nor an agent, but for this much of it. */
#define AGENT_HEAD_START_MS (15 * SECOND_MS)

enum budget_scope {
    BUDGET_CLUSTER,
    BUDGET_NAMESPACE,
    BUDGET_NODE,
    BUDGET_SCOPES,
};

/* As in the chart's values. */
extern const char *const budget_scope_names[BUDGET_SCOPES];

struct budget_answer {
    bool granted;
    bool hopeless; /* it asks for more than a whole budget */
    bool queued;   /* its agent is busy, whatever room there is */
    char reason[400];
};

struct budgets;

/* A place that has this is left out if its agent is busy, so that a set's others need not wait. */
#define PLACE_OPTIONAL "optional"

/* {node, agent} of a Capture that is bound to its pod. Only the spec of `capture` is read. */
json_t *budget_place(const json_t *capture, const struct status *status);

/* The same, with no node, for a Capture that is yet to be made. */
json_t *budget_place_in(const char *pod_uid, const char *container,
                        const struct profiler_descriptor *profiler);

/* `name` is that of the chart's value, and is not copied. */
struct budgets *budgets_new(const char *name, const int64_t limits[static BUDGET_SCOPES]);
void budgets_free(struct budgets *budgets);
void budgets_forget_all(struct budgets *budgets);

/* `places` are by key. Takes all of them or none; those already held are free. If it
 * is refused, `key` waits: once there is room the places are taken, and it is added to `queue`. */
struct budget_answer budgets_take(struct budgets *budgets, json_t *places, struct work_queue *queue,
                                  const char *key);
void budgets_stop_waiting(struct budgets *budgets, const struct work_queue *queue, const char *key);
/* Counts a Capture that is recording, room or not. */
void budgets_hold(struct budgets *budgets, const char *key, const json_t *place);
void budgets_release(struct budgets *budgets, const char *key);

bool budgets_is_busy(struct budgets *budgets, const json_t *place);
/* A new array of the keys that hold a place. */
json_t *budgets_holders(struct budgets *budgets);
size_t budgets_waiting(struct budgets *budgets);
