#include "agent/environment.h"

#include "api/pod_memory.h"
#include "api/protocol.h"
#include "base/text.h"

#include <stdlib.h>

int agent_environment_read(struct agent_environment *environment, struct error *err)
{
    *environment = (struct agent_environment){
        .controller_url = getenv(AGENT_ENV_CONTROLLER),
        .controller_ip = getenv(AGENT_ENV_CONTROLLER_IP),
        .ca_pem = getenv(AGENT_ENV_CA),
        .first_order = getenv(AGENT_ENV_ORDER),
        .nonce = getenv(AGENT_ENV_NONCE),
        .memory_target = getenv(AGENT_ENV_MEMORY_TARGET),
    };
    if (!environment->controller_url || !environment->ca_pem)
        return error_invalid(err, AGENT_ENV_CONTROLLER
                             " or " AGENT_ENV_CA " is not set. The "
                             "controller starts this program; for a local profile use "
                             "podprof run");
    if (!text_to_unsigned(getenv(AGENT_ENV_MEMORY_LIMIT), INT64_MAX,
                          &environment->memory_limit_bytes) ||
        !text_to_unsigned(getenv(AGENT_ENV_SPOOL_LIMIT), INT64_MAX,
                          &environment->spool_limit_bytes))
        return error_invalid(err, AGENT_ENV_MEMORY_LIMIT " and " AGENT_ENV_SPOOL_LIMIT
                                                         " must be numbers of bytes");
    const char *share = getenv(AGENT_ENV_MEMORY_SHARE);
    if (share && !text_to_unsigned(share, INT64_MAX / 2, &environment->memory_share_bytes))
        return error_invalid(err, AGENT_ENV_MEMORY_SHARE " must be a number of bytes");
    return 0;
}
