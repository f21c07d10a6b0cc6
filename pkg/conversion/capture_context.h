/* context.json: what a report needs to know of a Capture that its raw data does not tell. */
#pragma once

#include "api/status.h"
#include "store/store.h"

/* NULL if the status lacks its pod. */
char *capture_context(const json_t *capture, const struct status *status);
/* Writes it beside a watch's packs, replacing an earlier one. A replica does so with the first
 * pack. Call it again before the watch ends, when the status has the container's exit. */
int capture_context_store_for_watch(struct store *store, const json_t *watch,
                                    const struct status *status, struct error *err);
