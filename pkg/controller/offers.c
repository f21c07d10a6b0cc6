#include "controller/offers.h"

#include "api/admission_note.h"
#include "api/pod.h"
#include "base/clock.h"
#include "base/digest.h"
#include "base/text.h"
#include "http/throttle.h"

#include <pthread.h>
#include <string.h>
#include <uthash.h>

/* An owner asks for several pods at once, and a Job tries again after a second. */
#define ANSWER_MS 500
#define WATCH_LAG_MS 250
#define MAX_WAITERS 2
/* An owner's pauses double, and it may ask each replica in turn. So after this long no lesser
 * sidecar is tried, and a Job's fifth try, at 15 s, has none. */
#define PATIENCE_MS (5 * SECOND_MS)
/* Above the longest pause of any owner. */
#define LIFETIME_MS (30 * MINUTE_MS)
#define MAX_RECORDS 16384

/* Times are on the wall clock, as other replicas' come in the pods' notes. */
struct record {
    uint8_t key[DIGEST_SIZE];
    int64_t used_ms;
    int64_t first_unanswered_ms; /* of the offers since the owner last got a pod; or 0 */
    int64_t unanswered_ms;       /* of those since the last refusal; or 0 */
    unsigned refusals;
    char *failed_pod;
    UT_hash_handle hh;
};

struct offers {
    /* Anyone can send reviews, and must not push out the records of real owners. */
    struct throttle *new_records;
    pthread_mutex_t lock;
    pthread_cond_t answered;
    unsigned waiters;
    struct record *records; /* in the order of their last use */
};

struct offers *offers_new(void)
{
    struct offers *offers = xcalloc(1, sizeof *offers);
    offers->new_records = throttle_new(2000, 10);
    pthread_mutex_init(&offers->lock, NULL);
    pthread_cond_init(&offers->answered, NULL);
    return offers;
}

static void forget(struct offers *offers, struct record *record)
{
    HASH_DEL(offers->records, record);
    free(record->failed_pod);
    free(record);
}

static void forget_old(struct offers *offers, int64_t now_ms)
{
    struct record *record;
    struct record *next;
    HASH_ITER(hh, offers->records, record, next) {
        if (record->used_ms > now_ms - LIFETIME_MS && HASH_COUNT(offers->records) < MAX_RECORDS)
            return;
        forget(offers, record);
    }
}

void offers_free(struct offers *offers)
{
    if (!offers)
        return;
    forget_old(offers, INT64_MAX);
    throttle_free(offers->new_records);
    pthread_cond_destroy(&offers->answered);
    pthread_mutex_destroy(&offers->lock);
    free(offers);
}

/* A JobSet tries again with new Jobs. */
static const char *owner_uid(const json_t *pod)
{
    const json_t *metadata = json_at(pod, "metadata");
    return json_text_at(metadata, "labels", "jobset.sigs.k8s.io/jobset-uid")
               ?: json_text_at(object_controller(pod), "uid");
}

static struct digest key_of(const char *namespace_name, const json_t *pod)
{
    const char *name =
        json_text_at(pod, "metadata", "generateName") ?: json_text_at(pod, "metadata", "name");
    AUTO_FREE char *key = xasprintf("%s/%s", namespace_name, owner_uid(pod) ?: name ?: "");
    return digest_sha256(key, strlen(key));
}

static struct record *use(struct offers *offers, const struct digest *key, bool create,
                          int64_t now_ms)
{
    forget_old(offers, now_ms);
    struct record *record = NULL;
    HASH_FIND(hh, offers->records, key->bytes, DIGEST_SIZE, record);
    if (!record && !create)
        return NULL;
    if (record)
        HASH_DEL(offers->records, record);
    else
        record = xcalloc(1, sizeof *record);
    memcpy(record->key, key->bytes, DIGEST_SIZE);
    record->used_ms = now_ms;
    HASH_ADD(hh, offers->records, key, DIGEST_SIZE, record);
    return record;
}

static bool seems_refused(const struct record *record, int64_t now_ms)
{
    return record && record->unanswered_ms && now_ms >= record->unanswered_ms + ANSWER_MS;
}

/* A slow API server may have made the pod a moment ago. */
static struct record *await_watch(struct offers *offers, const struct digest *key, int64_t now_ms)
{
    int64_t deadline_ns = clock_monotonic_ns() + WATCH_LAG_MS * MILLISECOND_NS;
    struct timespec deadline = { deadline_ns / SECOND_NS, deadline_ns % SECOND_NS };
    offers->waiters++;
    while (
        offers->waiters <= MAX_WAITERS && seems_refused(use(offers, key, false, now_ms), now_ms) &&
        pthread_cond_clockwait(&offers->answered, &offers->lock, CLOCK_MONOTONIC, &deadline) == 0)
        continue;
    offers->waiters--;
    return use(offers, key, false, now_ms);
}

void offers_recall(struct offers *offers, const char *namespace_name, const json_t *pod,
                   struct creation_facts *facts)
{
    struct digest key = key_of(namespace_name, pod);
    pthread_mutex_lock(&offers->lock);
    struct record *record = await_watch(offers, &key, facts->now_ms);
    if (seems_refused(record, facts->now_ms)) {
        bool is_late = facts->now_ms >= record->first_unanswered_ms + PATIENCE_MS;
        record->refusals = is_late ? REFUSED_ALL : record->refusals + 1;
        record->unanswered_ms = 0;
    }
    if (record) {
        facts->refusals = record->refusals;
        snprintf(facts->failed_pod, sizeof facts->failed_pod, "%s", record->failed_pod ?: "");
    }
    pthread_mutex_unlock(&offers->lock);
}

void offers_note_made(struct offers *offers, const char *namespace_name, const json_t *pod,
                      const struct creation_facts *facts, const char *peer)
{
    struct digest key = key_of(namespace_name, pod);
    bool may_create = throttle_take(offers->new_records, peer, clock_monotonic_ms());
    pthread_mutex_lock(&offers->lock);
    struct record *record = use(offers, &key, may_create, facts->now_ms);
    if (record) {
        record->first_unanswered_ms = record->first_unanswered_ms ?: facts->now_ms;
        record->unanswered_ms = record->unanswered_ms ?: facts->now_ms;
    }
    pthread_mutex_unlock(&offers->lock);
}

/* A pod that was deleted or evicted did not fail by itself. */
static bool has_failed(const json_t *pod)
{
    const json_t *status = json_at(pod, "status");
    if (json_at(pod, "metadata", "deletionTimestamp") || json_at(status, "reason") ||
        !json_true_at(pod, "spec", "shareProcessNamespace"))
        return false;
    bool has_failed_container = false;
    size_t index;
    json_t *container;
    json_array_foreach(json_at(status, "containerStatuses"), index, container)
        has_failed_container |= json_integer_at(container, "state", "terminated", "exitCode") ||
                                json_integer_at(container, "lastState", "terminated", "exitCode");
    return has_failed_container || text_equal(json_text_at(status, "phase"), "Failed");
}

void offers_note_pod(struct offers *offers, const json_t *pod, int64_t now_ms)
{
    struct digest key = key_of(json_text_at(pod, "metadata", "namespace"), pod);
    struct admission_note note = admission_note_read(pod);
    bool is_failure = owner_uid(pod) && has_failed(pod);
    pthread_mutex_lock(&offers->lock);
    struct record *record = use(offers, &key, is_failure, now_ms);
    if (is_failure && !record->failed_pod)
        record->failed_pod = xstrdup(json_text_at(pod, "metadata", "name") ?: "");
    if (record && record->first_unanswered_ms && note.offered_ms >= record->first_unanswered_ms) {
        record->first_unanswered_ms = record->unanswered_ms = 0;
        record->refusals = note.refusals;
        pthread_cond_broadcast(&offers->answered);
    }
    if (record && !record->first_unanswered_ms && !record->refusals && !record->failed_pod)
        forget(offers, record);
    pthread_mutex_unlock(&offers->lock);
}
