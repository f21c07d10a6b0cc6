/* The agent's calls to the controller, and the session that they need. Safe from many threads. */
#pragma once

#include "agent/environment.h"
#include "agent/outbox.h"
#include "base/json.h"
#include "http/client.h"
#include "http/file_body.h"

struct uplink;

struct uplink_call {
    const char *method;
    const char *path;
    const char *header; /* one more, or NULL */
    const void *body;
    size_t body_size;
    int64_t wait_ms;        /* how long the controller may hold the call on purpose */
    struct file_body *file; /* in place of `body`, or NULL */
    bool is_hurried;        /* gives up sooner on a silent controller, as another may answer */
    const struct cancel *cancel;
    bool keeps_its_replica; /* it has a connection that other calls do not share */
};

/* The session is kept in `memory`, because a new one cannot be had once the pod is gone. */
struct uplink *uplink_new(const struct agent_environment *environment, struct agent_memory *memory);

/* One try. `reply` may be NULL. The kind is ERROR_INVALID if the controller will never take this
 * call, and ERROR_DENIED if it gives this agent no session. Any other is worth another try. */
int uplink_send(struct uplink *uplink, const struct uplink_call *call, json_t **reply,
                struct error *err);
/* Waits before the next try. */
void uplink_pause(const struct error *err, unsigned failures, int64_t longest_ms);
