/* The metrics of incidents, by namespace, workload and kind. */
#pragma once

#include "base/buffer.h"
#include "controller/incident/job.h"

/* Workloads beyond these are added up under the namespace and workload "_other". */
#define MAX_TALLIED_WORKLOADS 500

/* Of one job. */
struct incident_tally {
    char *labels;
    struct incident_counts {
        int64_t raised; /* by this leader */
        int64_t open;
        int64_t latest_ms;
    } kinds[ALARM_KIND_COUNT];
};

char *incident_tally_labels(const char *namespace_name, const char *workload);
void incident_tally_update(struct incident_tally *tally, const struct watched_job *job);
/* Reorders `tallies`. */
void incident_tallies_print(const struct incident_tally **tallies, size_t count,
                            struct buffer *out);
