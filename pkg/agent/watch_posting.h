/* Puts a watch's seconds, alarms and findings into its queue of the outbox. */
#pragma once

#include "agent/posting.h"

/* As posting_serve, and also makes the request's options a watch's. It is for the recording
 * process, whose end frees what this takes. */
void watch_posting_serve(const struct posting *posting, struct record_request *request);
