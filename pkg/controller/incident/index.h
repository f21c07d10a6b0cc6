/* The leader's digests of all watches, ended ones too, by job, and the metrics that come of them.
 * So a look at a job costs no call to the API server. Safe from any thread. */
#pragma once

#include "base/buffer.h"
#include "controller/incident/job.h"
#include "kube/queue.h"

struct job_index;

struct job_index *job_index_new(void);
void job_index_free(struct job_index *index);
void job_index_forget_all(struct job_index *index);

/* Takes any Capture. Adds the job's key to `queue` if something that matters has changed. */
void job_index_put(struct job_index *index, const json_t *capture, bool deleted,
                   struct work_queue *queue);
/* Around a whole list: what was not put between the two is dropped. */
void job_index_begin_list(struct job_index *index);
void job_index_end_list(struct job_index *index, struct work_queue *queue);

/* A new array, which is empty for a job that has no watch any more. */
json_t *job_index_watches(struct job_index *index, const char *key);
/* Only the leader writes a watch's entries, so what it has written counts from now on, however far
 * the API server's events lag behind. */
void job_index_note_entries(struct job_index *index, const char *key, const json_t *watch,
                            json_t *entries);

/* For the metrics. */
void job_index_note_incidents(struct job_index *index, const char *key,
                              const struct watched_job *job);
void job_index_count_incident(struct job_index *index, const char *key, enum alarm_kind kind);
void job_index_print_metrics(struct job_index *index, struct buffer *out);
