/* What the agent's container was given in its environment. */
#pragma once

#include "base/error.h"

#include <stdint.h>

/* The strings are the environment's. */
struct agent_environment {
    const char *controller_url;
    const char *controller_ip; /* may be NULL */
    const char *ca_pem;
    const char *first_order; /* may be NULL */
    const char *nonce;       /* NULL in a sidecar */
    uint64_t memory_limit_bytes;
    uint64_t memory_share_bytes; /* 0 if it shares no limit with the workload */
    const char *memory_target;   /* may be NULL */
    uint64_t spool_limit_bytes;
};

/* Fills in what it can even if it fails. */
int agent_environment_read(struct agent_environment *environment, struct error *err);
