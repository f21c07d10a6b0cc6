/* Puts what one order has to say into its queue of the outbox. */
#pragma once

#include "agent/outbox.h"
#include "agent/recorder_table.h"

struct posting {
    struct outbox *outbox;
    struct recording_state *state;
};

/* Fills in the entry's order. */
int post_entry(struct posting *posting, struct outbox_entry entry, const void *bytes,
               bool essential, struct error *err);
/* Once the last of its data is in. */
void posting_note_end(struct posting *posting, const char *end_reason);
/* All of a watch's. */
void post_findings(struct posting *posting, json_t *findings);
/* Takes `details`. */
void post_progress(struct posting *posting, const char *stage, json_t *details);
/* A last segment with only a finding, in place of what the recorder cannot write. A watch gets the
 * finding alone. */
void post_failure(struct posting *posting, const char *code, const char *message);
/* Sets the request's callbacks and their context. */
void posting_serve(struct posting *posting, struct record_request *request);
