#include "controller/incident/index.h"

#include "api/capture.h"
#include "api/watch.h"
#include "base/text.h"
#include "controller/incident/tally.h"
#include "controller/metrics.h"

#include <pthread.h>
#include <sys/param.h>
#include <uthash.h>

/* The watches of a job change in bursts, and each look at it reads them all. */
#define CALM_MS 200

struct indexed_watch {
    char *uid;
    json_t *digest; /* replaced, and never changed, as a plan may be reading it */
    bool has_own_entries;
    bool is_listed;
    UT_hash_handle hh;
};

struct indexed_job {
    char *key;
    struct indexed_watch *watches;
    struct incident_tally tally;
    UT_hash_handle hh;
};

struct job_index {
    pthread_mutex_t lock;
    struct indexed_job *jobs;
};

struct job_index *job_index_new(void)
{
    struct job_index *index = xcalloc(1, sizeof *index);
    pthread_mutex_init(&index->lock, NULL);
    return index;
}

void job_index_free(struct job_index *index)
{
    job_index_forget_all(index);
    pthread_mutex_destroy(&index->lock);
    free(index);
}

void job_index_forget_all(struct job_index *index)
{
    job_index_begin_list(index);
    job_index_end_list(index, NULL);
}

static struct indexed_job *find_job(struct job_index *index, const char *key)
{
    struct indexed_job *job = NULL;
    HASH_FIND_STR(index->jobs, key, job);
    return job;
}

static struct indexed_watch *find_watch(struct indexed_job *job, const json_t *capture)
{
    struct indexed_watch *watch = NULL;
    if (job)
        HASH_FIND_STR(job->watches, json_text_at(capture, "metadata", "uid"), watch);
    return watch;
}

static struct indexed_watch *add_watch(struct job_index *index, const char *key,
                                       const json_t *capture)
{
    struct indexed_job *job = find_job(index, key);
    if (!job) {
        job = xcalloc(1, sizeof *job);
        job->key = xstrdup(key);
        job->tally.labels = incident_tally_labels(json_text_at(capture, "metadata", "namespace"),
                                                  status_of(capture).target.workload);
        HASH_ADD_KEYPTR(hh, index->jobs, job->key, strlen(job->key), job);
    }
    struct indexed_watch *watch = xcalloc(1, sizeof *watch);
    watch->uid = xstrdup(json_text_at(capture, "metadata", "uid"));
    HASH_ADD_KEYPTR(hh, job->watches, watch->uid, strlen(watch->uid), watch);
    return watch;
}

static void remove_watch(struct indexed_job *job, struct indexed_watch *watch)
{
    HASH_DEL(job->watches, watch);
    json_decref(watch->digest);
    free(watch->uid);
    free(watch);
}

static void remove_if_empty(struct job_index *index, struct indexed_job *job)
{
    if (job->watches)
        return;
    HASH_DEL(index->jobs, job);
    free(job->tally.labels);
    free(job->key);
    free(job);
}

static json_t *with_entries(const json_t *digest, json_t *entries)
{
    struct status status = status_of(digest);
    status.incidents = entries;
    json_t *changed = json_copy((json_t *)digest);
    json_object_set_new(changed, "status", status_to_json(&status));
    return changed;
}

/* Returns whether it differs. */
static bool update_watch(struct indexed_watch *watch, json_t *digest)
{
    json_t *latest = watch->has_own_entries
                         ? with_entries(digest, status_of(watch->digest).incidents)
                         : json_incref(digest);
    json_auto_t *earlier = TAKE_VALUE(watch->digest, latest);
    watch->is_listed = true;
    return !json_equal(earlier, latest);
}

void job_index_put(struct job_index *index, const json_t *capture, bool deleted,
                   struct work_queue *queue)
{
    AUTO_FREE char *key = capture_is_watch(capture) ? watched_job_key(capture) : NULL;
    if (!key)
        return;
    json_auto_t *digest = deleted ? NULL : watched_job_digest(capture);
    pthread_mutex_lock(&index->lock);
    struct indexed_job *job = find_job(index, key);
    struct indexed_watch *watch = find_watch(job, capture);
    bool has_changed = watch;
    if (digest) {
        has_changed = update_watch(watch ?: add_watch(index, key, capture), digest);
    } else if (watch) {
        remove_watch(job, watch);
        remove_if_empty(index, job);
    }
    pthread_mutex_unlock(&index->lock);
    if (has_changed)
        work_queue_add_after(queue, key, CALM_MS);
}

void job_index_begin_list(struct job_index *index)
{
    pthread_mutex_lock(&index->lock);
    for (struct indexed_job *job = index->jobs; job; job = job->hh.next)
        for (struct indexed_watch *watch = job->watches; watch; watch = watch->hh.next)
            watch->is_listed = false;
    pthread_mutex_unlock(&index->lock);
}

void job_index_end_list(struct job_index *index, struct work_queue *queue)
{
    pthread_mutex_lock(&index->lock);
    struct indexed_job *job, *next_job;
    HASH_ITER(hh, index->jobs, job, next_job) {
        struct indexed_watch *watch, *next_watch;
        HASH_ITER(hh, job->watches, watch, next_watch) {
            if (watch->is_listed)
                continue;
            remove_watch(job, watch);
            if (queue)
                work_queue_add_after(queue, job->key, CALM_MS);
        }
        remove_if_empty(index, job);
    }
    pthread_mutex_unlock(&index->lock);
}

json_t *job_index_watches(struct job_index *index, const char *key)
{
    json_t *watches = json_array();
    pthread_mutex_lock(&index->lock);
    struct indexed_job *job = find_job(index, key);
    for (struct indexed_watch *watch = job ? job->watches : NULL; watch; watch = watch->hh.next)
        json_array_append(watches, watch->digest);
    pthread_mutex_unlock(&index->lock);
    return watches;
}

void job_index_note_entries(struct job_index *index, const char *key, const json_t *watch,
                            json_t *entries)
{
    pthread_mutex_lock(&index->lock);
    struct indexed_watch *indexed = find_watch(find_job(index, key), watch);
    if (indexed) {
        json_decref(TAKE_VALUE(indexed->digest, with_entries(indexed->digest, entries)));
        indexed->has_own_entries = true;
    }
    pthread_mutex_unlock(&index->lock);
}

void job_index_note_incidents(struct job_index *index, const char *key,
                              const struct watched_job *job)
{
    pthread_mutex_lock(&index->lock);
    struct indexed_job *indexed = find_job(index, key);
    if (indexed)
        incident_tally_update(&indexed->tally, job);
    pthread_mutex_unlock(&index->lock);
}

void job_index_count_incident(struct job_index *index, const char *key, enum alarm_kind kind)
{
    pthread_mutex_lock(&index->lock);
    struct indexed_job *job = find_job(index, key);
    if (job)
        job->tally.kinds[kind].raised++;
    pthread_mutex_unlock(&index->lock);
}

void job_index_print_metrics(struct job_index *index, struct buffer *out)
{
    size_t in_phase[PHASE_FAILED + 1] = { 0 };
    pthread_mutex_lock(&index->lock);
    AUTO_FREE const struct incident_tally **tallies =
        xcalloc(HASH_COUNT(index->jobs) + 1, sizeof(const struct incident_tally *));
    size_t count = 0;
    for (const struct indexed_job *job = index->jobs; job; job = job->hh.next) {
        tallies[count++] = &job->tally;
        for (const struct indexed_watch *watch = job->watches; watch; watch = watch->hh.next)
            in_phase[capture_phase(watch->digest)]++;
    }
    incident_tallies_print(tallies, count, out);
    pthread_mutex_unlock(&index->lock);
    metrics_print_heading(out, "podprof_watches", "gauge", "The Captures of watches.");
    for (enum phase phase = 0; phase <= PHASE_FAILED; phase++)
        if (phase != PHASE_CONVERTING)
            buffer_printf(out, "podprof_watches{phase=\"%s\"} %zu\n", phase_name(phase),
                          in_phase[phase]);
}
