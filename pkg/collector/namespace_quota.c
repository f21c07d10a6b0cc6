#include "collector/namespace_quota.h"

#include "api/pod.h"
#include "base/clock.h"
#include "base/log.h"
#include "kube/queue.h"

#include <inttypes.h>
#include <pthread.h>
#include <sys/param.h>
#include <uthash.h>

#define THREADS 2
#define PART_LEFT_BY_WATCHES 10
#define MAX_QUOTA_BYTES 1e18
/* How long a measurement is good for allowing a file, and for refusing one. */
#define ALLOWS_FOR_MS MINUTE_MS
#define REFUSES_FOR_MS (2 * SECOND_MS)
/* Each is longer by so many times what the listing took, so that a large namespace is not listed
 * without a pause. */
#define REST_PER_LISTING 10
/* Less than an agent waits for an answer. */
#define WAIT_MS (2 * SECOND_MS)

struct usage {
    char *namespace_name;
    uint64_t bytes;
    bool is_known;    /* the last listing succeeded */
    bool is_due;      /* another has been asked for */
    int64_t rests_ms; /* until then the last one counts as new */
    UT_hash_handle hh;
};

struct namespace_quota {
    struct store *store;
    const json_t *quotas;
    struct work_queue *listings;
    pthread_mutex_t lock;
    pthread_cond_t measured;
    struct usage *usages;
};

static uint64_t limit_of(const struct namespace_quota *quota, const char *namespace_name)
{
    const json_t *size = json_at(quota->quotas, namespace_name) ?: json_at(quota->quotas, "*");
    return (uint64_t)MIN(MAX(quantity_value(size), 0), MAX_QUOTA_BYTES);
}

static struct usage *usage_of(struct namespace_quota *quota, const char *namespace_name)
{
    struct usage *usage = NULL;
    HASH_FIND_STR(quota->usages, namespace_name, usage);
    if (usage)
        return usage;
    usage = xcalloc(1, sizeof *usage);
    usage->namespace_name = xstrdup(namespace_name);
    usage->rests_ms = -ALLOWS_FOR_MS;
    HASH_ADD_STR(quota->usages, namespace_name, usage);
    return usage;
}

static int add_size(void *bytes, const char *key, uint64_t size, struct error *err)
{
    (void)key, (void)err;
    *(uint64_t *)bytes += size;
    return 0;
}

static int measure(void *context, const char *namespace_name, struct error *err)
{
    struct namespace_quota *quota = context;
    int64_t began_ms = clock_monotonic_ms();
    uint64_t bytes = 0;
    bool is_known = store_list(quota->store, namespace_name, add_size, &bytes, err) == 0;
    if (!is_known && err->kind != ERROR_CANCELED)
        log_warning("a namespace's quota is not enforced until its use can be measured",
                    "namespace", namespace_name, "error", err->message);
    int64_t now_ms = clock_monotonic_ms();
    pthread_mutex_lock(&quota->lock);
    struct usage *usage = usage_of(quota, namespace_name);
    usage->bytes = bytes;
    usage->is_known = is_known;
    usage->is_due = false;
    usage->rests_ms = now_ms + (is_known ? REST_PER_LISTING * (now_ms - began_ms) : 0);
    pthread_cond_broadcast(&quota->measured);
    pthread_mutex_unlock(&quota->lock);
    return 0;
}

static void await_listing(struct namespace_quota *quota, const struct usage *usage)
{
    int64_t deadline_ns = clock_monotonic_ns() + WAIT_MS * MILLISECOND_NS;
    struct timespec deadline = { deadline_ns / SECOND_NS, deadline_ns % SECOND_NS };
    while (usage->is_due &&
           pthread_cond_clockwait(&quota->measured, &quota->lock, CLOCK_MONOTONIC, &deadline) == 0)
        continue;
}

static void measure_if_older(struct namespace_quota *quota, struct usage *usage, int64_t age_ms)
{
    if (usage->is_due || clock_monotonic_ms() < usage->rests_ms + age_ms)
        return;
    usage->is_due = true;
    work_queue_add(quota->listings, usage->namespace_name);
}

int namespace_quota_check(struct namespace_quota *quota, const char *namespace_name, uint64_t bytes,
                          bool may_wait, struct error *err)
{
    uint64_t limit = limit_of(quota, namespace_name);
    if (!limit)
        return 0;
    pthread_mutex_lock(&quota->lock);
    struct usage *usage = usage_of(quota, namespace_name);
    bool fits = usage->is_known && usage->bytes + bytes <= limit;
    measure_if_older(quota, usage, fits ? ALLOWS_FOR_MS : REFUSES_FOR_MS);
    if (!fits && may_wait)
        await_listing(quota, usage);
    bool is_over = usage->is_known && !usage->is_due && usage->bytes + bytes > limit;
    uint64_t used = usage->bytes;
    pthread_mutex_unlock(&quota->lock);
    return is_over ? error_set(err, ERROR_OVER_QUOTA,
                               "namespace %s has %" PRIu64 " bytes in the store, and a quota of "
                               "%" PRIu64,
                               namespace_name, used, limit)
                   : 0;
}

int namespace_quota_check_watch(struct namespace_quota *quota, const char *namespace_name,
                                struct error *err)
{
    uint64_t limit = limit_of(quota, namespace_name);
    if (!limit)
        return 0;
    pthread_mutex_lock(&quota->lock);
    struct usage *usage = usage_of(quota, namespace_name);
    measure_if_older(quota, usage, ALLOWS_FOR_MS);
    uint64_t used = usage->is_known ? usage->bytes : 0;
    pthread_mutex_unlock(&quota->lock);
    if (used < limit - limit / PART_LEFT_BY_WATCHES)
        return 0;
    return error_set(err, ERROR_OVER_QUOTA,
                     "namespace %s has %" PRIu64 " bytes in the store, and watches leave the last "
                     "tenth of its quota of %" PRIu64 " to captures",
                     namespace_name, used, limit);
}

void namespace_quota_note_stored(struct namespace_quota *quota, const char *namespace_name,
                                 uint64_t bytes)
{
    if (!limit_of(quota, namespace_name))
        return;
    pthread_mutex_lock(&quota->lock);
    usage_of(quota, namespace_name)->bytes += bytes;
    pthread_mutex_unlock(&quota->lock);
}

struct namespace_quota *namespace_quota_start(struct store *store, const json_t *quotas)
{
    struct namespace_quota *quota = xcalloc(1, sizeof *quota);
    quota->store = store;
    quota->quotas = quotas;
    pthread_mutex_init(&quota->lock, NULL);
    pthread_cond_init(&quota->measured, NULL);
    quota->listings =
        work_queue_new(&(struct work_queue_config){ "quotas", THREADS, measure, quota });
    if (json_object_size(quotas))
        work_queue_start(quota->listings);
    return quota;
}

void namespace_quota_stop(struct namespace_quota *quota)
{
    if (!quota)
        return;
    work_queue_free(quota->listings);
    struct usage *usage = quota->usages;
    HASH_CLEAR(hh, quota->usages);
    while (usage) {
        struct usage *next = usage->hh.next;
        free(usage->namespace_name);
        free(usage);
        usage = next;
    }
    pthread_cond_destroy(&quota->measured);
    pthread_mutex_destroy(&quota->lock);
    free(quota);
}
