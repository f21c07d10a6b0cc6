/* What the target's processes and its container use, as readings in each segment. */
#pragma once

#include "sampler/batch.h"

struct resource_account;

/* Counting starts now. The table is borrowed. A process's files, and what seldom changes, are read
 * in one of `stride` segments. */
struct resource_account *resource_account_new(const struct process_table *table, bool in_pod,
                                              unsigned stride);
void resource_account_free(struct resource_account *account);
/* Adds the readings since the last call. */
void resource_account_settle(struct resource_account *account, struct batch *batch);
