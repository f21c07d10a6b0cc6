/* Whether a job has got over an incident. Pure. */
#pragma once

#include "base/clock.h"
#include "controller/incident/job.h"

#define NEVER INT64_MAX
/* A crash this soon after a restart is a crash loop. The kubelet forgets its back-off then too. */
#define RELAPSE_MS (10 * MINUTE_MS)

struct incident_outcome {
    int64_t until_ms; /* when the trouble stopped; NEVER while it lasts, or may */
    bool has_recovered;
    int64_t certain_ms; /* when that can be said, if nothing changes; NEVER if it takes a change */
};

struct incident_outcome incident_outcome(const struct watched_job *job,
                                         const struct incident *incident, int64_t now_ms);
