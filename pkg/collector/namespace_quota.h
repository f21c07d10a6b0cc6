/* Keeps what a namespace has in the store near the chart's storage.namespaceQuotas. Each replica
 * measures that by listing, and adds what it has stored since. Safe from any thread. */
#pragma once

#include "base/json.h"
#include "store/store.h"

struct namespace_quota;

/* `quotas` is borrowed, and may be NULL. It has a size by a namespace's name, or by "*". */
struct namespace_quota *namespace_quota_start(struct store *store, const json_t *quotas);
void namespace_quota_stop(struct namespace_quota *quota);

/* ERROR_OVER_QUOTA if `bytes` more would not fit. Only a recent measurement refuses anything, since
 * reports may have been deleted. If `may_wait`, this waits a moment for one. */
int namespace_quota_check(struct namespace_quota *quota, const char *namespace_name, uint64_t bytes,
                          bool may_wait, struct error *err);
/* The same for a watch, which leaves a part of the quota to captures, and never waits. */
int namespace_quota_check_watch(struct namespace_quota *quota, const char *namespace_name,
                                struct error *err);
void namespace_quota_note_stored(struct namespace_quota *quota, const char *namespace_name,
                                 uint64_t bytes);
