/* What the watches of one job show: the runs of its containers, their alarms, and the incidents so
 * far. All of it borrows from the watches. */
#pragma once

#include "api/status.h"
#include "controller/incident/incident.h"

/* One run of one container. */
struct watched_run {
    const json_t *watch;
    const json_t *entries; /* its status.incidents */
    const char *pod, *container;
    struct optional_int rank;
    bool is_rank; /* it works with the job's other pods, and so suffers with them */
    int64_t started_ms;
    int64_t ended_ms;   /* of the run, or of its watch; 0 until then */
    int64_t stopped_ms; /* when it was deleted or evicted, unless it ended by itself */
    bool has_exact_end; /* the agent saw it; the kubelet gives only the second */
    bool has_completed, has_crashed;
    bool is_recording;
    unsigned kinds;          /* that its watch names */
    const char *heard_by;    /* the replica that its agent sends to */
    int64_t silent_since_ms; /* of its agent; 0 if it is not known to be silent */
};

struct job_alarm {
    struct alarm alarm; /* a run that has crashed has one for that */
    char id[64];
    const struct watched_run *run;
    bool is_dealt_with;
    struct incident *incident; /* NULL if it is new, or was no incident */
};

struct watched_job {
    const char *namespace_name;
    json_t *workload; /* a reference, with a uid if that is known */
    struct watched_run *runs;
    size_t run_count;
    struct job_alarm *alarms; /* by `at`; the new ones only if their watch names their kind */
    size_t alarm_count;
    struct incident *incidents; /* by `at`, and with room for one more */
    size_t incident_count;
};

/* Differs between jobs, also between two that had the same name. NULL before the watch has found
 * its pod. */
char *watched_job_key(const json_t *watch);
/* A much smaller watch that reads the same here. */
json_t *watched_job_digest(const json_t *watch);

/* `watches` has at least one. */
struct watched_job watched_job_read(const json_t *watches);
void watched_job_free(struct watched_job *job);
#define AUTO_JOB AUTO(watched_job_free)
