/* A rank that only waits for others cannot tell a hang from another rank's evaluation. Pure. */
#pragma once

#include "controller/incident/job.h"

/* When the alarm may begin an incident, if nothing changes. It is past for any other alarm. */
int64_t waiting_counts_from_ms(const struct watched_job *job, const struct job_alarm *alarm);
