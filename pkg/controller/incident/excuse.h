/* Tells the trouble that comes of deleting, evicting, scaling or updating a job's pods. Pure. */
#pragma once

#include "controller/incident/job.h"

struct excuse {
    bool is_excused;
    int64_t undecided_until_ms; /* 0 if it is decided */
};

struct excuse alarm_excuse(const struct watched_job *job, const struct job_alarm *alarm,
                           int64_t now_ms);
