/* context.json: what a report needs to know of a Capture that its raw data does not tell. */
#pragma once

#include "api/status.h"
#include "store/store.h"

/* NULL if the status lacks its pod. */
char *capture_context(const json_t *capture, const struct status *status);
/* Replaces the one that a replica wrote beside a watch's first pack. Call it before the watch ends,
 * when the status has the container's exit. */
int capture_context_store_for_watch(struct store *store, const json_t *watch,
                                    const struct status *status, struct error *err);
