/* Takes the files of a stopping replica's spool to another replica, through the Service. */
#pragma once

#include "base/error.h"

#include <stdint.h>

struct handover;

/* Borrowed. */
struct handover_config {
    const char *url;
    const char *address; /* of the URL's host; may be NULL */
    const char *ca_pem;
    const char *ticket_key;
};

struct handover *handover_new(const struct handover_config *config, const char *holder);
void handover_free(struct handover *handover);
/* Sends the file at `path`, whose key in the spool is `key`. `*receiver` names who has it now. */
int handover_send(struct handover *handover, const char *key, const char *path, int64_t timeout_ms,
                  char **receiver, struct error *err);
