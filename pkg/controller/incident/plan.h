/* Turns the alarms of a job's watches into incidents, one step at a time. Pure. */
#pragma once

#include "controller/incident/job.h"

enum incident_news {
    INCIDENT_NO_NEWS,
    INCIDENT_RAISED,
    INCIDENT_REPEATED,
    INCIDENT_RECOVERED,
    INCIDENT_ENDED,
};

/* The news is told first, which may be done twice, and then the entries are written. After any
 * write there may be another step. */
struct incident_plan {
    enum incident_news news;
    const struct incident *incident; /* that the news is of; it lives in the job */
    json_t *writes;                  /* of {watch, incidents}: a watch, and its new entries */
    int64_t wake_ms;                 /* 0 if only a change can bring a step */
    char *new_name, *new_rank;       /* what a new incident's texts point to */
};

/* Leaves `job` as it will be after the step. */
struct incident_plan incident_plan(struct watched_job *job, int64_t now_ms);
void incident_plan_free(struct incident_plan *plan);
