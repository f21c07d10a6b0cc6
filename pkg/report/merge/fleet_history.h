/* The earlier runs of each workload. A fleet's report hands them on in REPORT_HISTORY, so the last
 * report is enough, also for a workload whose pods are picked only now and then.
 *
 *   {"formatVersion": 1, "workloads": {NAME: [RUN, ...]}}
 *
 * Runs are newest first, and the report's own is not among them. A run is a workload of
 * summary.json, cut down to what is compared, with "start" and the names of what "regressed". */
#pragma once

#include "report/merge/pool.h"

#define FLEET_HISTORY_RUNS 8

/* The runs by workload, or NULL if none of the job's earlier reports can be used. */
json_t *fleet_history_read(struct pool *pool);
/* Appends the file's entry in the manifest to `files`. */
int fleet_history_write(json_t *history, const char *folder, json_t *files, struct error *err);
