/* Signed statements about an agent. Any replica that has the key can check one, so the controller
 * keeps no table of sessions. */
#pragma once

#include "base/json.h"

#define TICKET_NONCE "nonce"
#define TICKET_SESSION "session"
#define TICKET_CONVERSION "conversion"
#define TICKET_HANDOVER "handover"

struct ticket {
    char namespace_name[64];
    char pod[254];
    char pod_uid[64];
    char container[64];     /* the agent's */
    char first_capture[64]; /* the Capture that the embedded order belongs to, or "" */
    int64_t expires_ms;
};

struct ticket ticket_for(const json_t *pod, const char *container, int64_t expires_ms);
char *ticket_seal(const struct ticket *ticket, const char *purpose, const char *key);
/* Checks the signature and the purpose. The time is the caller's to check. */
int ticket_open(const char *text, const char *purpose, const char *key, struct ticket *ticket,
                struct error *err);
