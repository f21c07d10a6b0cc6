#include "controller/budgets.h"

#include "api/capture.h"
#include "base/memory.h"
#include "base/text.h"

#include <inttypes.h>
#include <pthread.h>
#include <string.h>

const char *const budget_scope_names[BUDGET_SCOPES] = { "cluster", "namespace", "node" };

struct waiter {
    struct work_queue *queue;
    char *key;
    json_t *places;
};

/* For each scope, the number of places by the name of the namespace or the node. */
struct usage {
    json_t *counts[BUDGET_SCOPES];
};

struct budgets {
    const char *name;
    int64_t limits[BUDGET_SCOPES];
    pthread_mutex_t lock;
    json_t *held; /* places by key */
    json_t *busy; /* by agent, the keys that hold a place with it, as an object's keys */
    struct usage usage;
    struct waiter *waiters; /* first come, first */
    size_t waiter_count;
    size_t waiter_capacity;
};

/* The sidecar serves a launcher, and each container has its own agent for the other profilers. */
json_t *budget_place_in(const char *pod_uid, const char *container,
                        const struct profiler_descriptor *profiler)
{
    return json_pack(
        "{so}", "agent",
        json_textf("%s/%s", pod_uid ?: "", profiler->attaches && container ? container : ""));
}

json_t *budget_place(const json_t *capture, const struct status *status)
{
    json_t *place =
        budget_place_in(status->pod_uid, status->target.container, capture_profiler(capture));
    json_object_set_new(place, "node", json_string(status->target.node));
    return place;
}

static struct usage usage_new(void)
{
    return (struct usage){ { json_object(), json_object(), json_object() } };
}

static void usage_free(struct usage *usage)
{
    for (size_t scope = 0; scope < BUDGET_SCOPES; scope++)
        json_decref(usage->counts[scope]);
}

static void usage_change(struct usage *usage, const char *key, const char *node, int change)
{
    AUTO_FREE char *namespace_name = xstrndup(key, strcspn(key, "/"));
    const char *names[BUDGET_SCOPES] = { "", namespace_name, text_is_empty(node) ? NULL : node };
    for (size_t scope = 0; scope < BUDGET_SCOPES && names[scope]; scope++) {
        int64_t count = json_integer_at(usage->counts[scope], names[scope]) + change;
        if (count)
            json_object_set_new(usage->counts[scope], names[scope], json_integer(count));
        else
            json_object_del(usage->counts[scope], names[scope]);
    }
}

struct budgets *budgets_new(const char *name, const int64_t limits[static BUDGET_SCOPES])
{
    struct budgets *budgets = xcalloc(1, sizeof *budgets);
    budgets->name = name;
    memcpy(budgets->limits, limits, sizeof budgets->limits);
    pthread_mutex_init(&budgets->lock, NULL);
    budgets->held = json_object();
    budgets->busy = json_object();
    budgets->usage = usage_new();
    return budgets;
}

static void remove_waiter(struct budgets *budgets, size_t index)
{
    struct waiter *waiter = &budgets->waiters[index];
    free(waiter->key);
    json_decref(waiter->places);
    memmove(waiter, waiter + 1, (--budgets->waiter_count - index) * sizeof *waiter);
}

void budgets_forget_all(struct budgets *budgets)
{
    pthread_mutex_lock(&budgets->lock);
    while (budgets->waiter_count)
        remove_waiter(budgets, budgets->waiter_count - 1);
    json_object_clear(budgets->held);
    json_object_clear(budgets->busy);
    usage_free(&budgets->usage);
    budgets->usage = usage_new();
    pthread_mutex_unlock(&budgets->lock);
}

void budgets_free(struct budgets *budgets)
{
    if (!budgets)
        return;
    budgets_forget_all(budgets);
    usage_free(&budgets->usage);
    json_decref(budgets->held);
    json_decref(budgets->busy);
    pthread_mutex_destroy(&budgets->lock);
    free(budgets->waiters);
    free(budgets);
}

static void hold(struct budgets *budgets, const char *key, const json_t *place)
{
    if (json_at(budgets->held, key))
        return;
    json_object_set_new(budgets->held, key, json_deep_copy(place));
    usage_change(&budgets->usage, key, json_text_at(place, "node"), 1);
    const char *agent = json_text_at(place, "agent");
    if (!json_at(budgets->busy, agent))
        json_object_set_new(budgets->busy, agent, json_object());
    json_object_set(json_at(budgets->busy, agent), key, json_true());
}

static void let_go(struct budgets *budgets, const char *key)
{
    const char *agent = json_text_at(budgets->held, key, "agent");
    json_object_del(json_at(budgets->busy, agent), key);
    if (json_object_size(json_at(budgets->busy, agent)) == 0)
        json_object_del(budgets->busy, agent);
    usage_change(&budgets->usage, key, json_text_at(budgets->held, key, "node"), -1);
    json_object_del(budgets->held, key);
}

/* The key of another Capture that has this place's agent, or NULL. */
static const char *key_ahead(const struct budgets *budgets, const char *key, const json_t *place)
{
    void *first = json_object_iter(json_at(budgets->busy, json_text_at(place, "agent")));
    return json_at(budgets->held, key) ? NULL : json_object_iter_key(first);
}

/* The reason leaves out how many are in use, so that a waiting Capture's status stays still. */
static void refuse(const struct budgets *budgets, struct budget_answer *answer, size_t scope,
                   const char *name, int64_t wanted)
{
    int64_t limit = budgets->limits[scope];
    if (answer->hopeless || (!answer->granted && wanted <= limit))
        return;
    answer->granted = false;
    answer->hopeless = wanted > limit;
    snprintf(answer->reason, sizeof answer->reason,
             "%s%s%s allows %" PRId64 " at once (%s.%s), and %s %" PRId64 "%s",
             *name ? budget_scope_names[scope] : "the cluster", *name ? " " : "", name, limit,
             budgets->name, budget_scope_names[scope],
             answer->hopeless ? "this needs" : "has no room for", wanted,
             answer->hopeless ? "" : " more");
}

static struct budget_answer try_to_take(struct budgets *budgets, json_t *places)
{
    AUTO(usage_free) struct usage wanted = usage_new();
    const char *key;
    json_t *value;
    struct budget_answer answer = { .granted = true };
    json_object_foreach(places, key, value) {
        const char *ahead = key_ahead(budgets, key, value);
        if (ahead && !json_true_at(value, PLACE_OPTIONAL)) {
            answer = (struct budget_answer){ .queued = true };
            snprintf(answer.reason, sizeof answer.reason, "the agent is busy with %s",
                     strchr(ahead, '/') + 1);
            return answer;
        }
        if (!ahead && !json_at(budgets->held, key))
            usage_change(&wanted, key, json_text_at(value, "node"), 1);
    }

    for (size_t scope = 0; scope < BUDGET_SCOPES; scope++)
        json_object_foreach(wanted.counts[scope], key, value)
            if (json_integer_at(budgets->usage.counts[scope], key) + json_integer_value(value) >
                budgets->limits[scope])
                refuse(budgets, &answer, scope, key, json_integer_value(value));
    if (answer.granted)
        json_object_foreach(places, key, value)
            if (!key_ahead(budgets, key, value))
                hold(budgets, key, value);
    return answer;
}

static size_t find_waiter(const struct budgets *budgets, const struct work_queue *queue,
                          const char *key)
{
    size_t index = 0;
    while (index < budgets->waiter_count && (budgets->waiters[index].queue != queue ||
                                             !text_equal(budgets->waiters[index].key, key)))
        index++;
    return index;
}

struct budget_answer budgets_take(struct budgets *budgets, json_t *places, struct work_queue *queue,
                                  const char *key)
{
    pthread_mutex_lock(&budgets->lock);
    struct budget_answer answer = try_to_take(budgets, places);
    size_t index = find_waiter(budgets, queue, key);
    if (!answer.granted && !answer.hopeless) {
        if (index == budgets->waiter_count) {
            budgets->waiters = array_reserve(budgets->waiters, &budgets->waiter_capacity,
                                             ++budgets->waiter_count, sizeof *budgets->waiters);
            budgets->waiters[index] = (struct waiter){ queue, xstrdup(key) };
        }
        json_decref(budgets->waiters[index].places);
        budgets->waiters[index].places = json_deep_copy(places);
    } else if (index < budgets->waiter_count) {
        remove_waiter(budgets, index);
    }
    pthread_mutex_unlock(&budgets->lock);
    return answer;
}

void budgets_stop_waiting(struct budgets *budgets, const struct work_queue *queue, const char *key)
{
    pthread_mutex_lock(&budgets->lock);
    size_t index = find_waiter(budgets, queue, key);
    if (index < budgets->waiter_count)
        remove_waiter(budgets, index);
    pthread_mutex_unlock(&budgets->lock);
}

void budgets_hold(struct budgets *budgets, const char *key, const json_t *place)
{
    pthread_mutex_lock(&budgets->lock);
    hold(budgets, key, place);
    pthread_mutex_unlock(&budgets->lock);
}

/* One that does not fit holds up nobody, as an until-exit capture may keep its place for weeks. */
static void serve_waiters(struct budgets *budgets)
{
    for (size_t i = 0; i < budgets->waiter_count && (int64_t)json_object_size(budgets->held) <
                                                        budgets->limits[BUDGET_CLUSTER];) {
        if (!try_to_take(budgets, budgets->waiters[i].places).granted) {
            i++;
            continue;
        }
        work_queue_add(budgets->waiters[i].queue, budgets->waiters[i].key);
        remove_waiter(budgets, i);
    }
}

void budgets_release(struct budgets *budgets, const char *key)
{
    pthread_mutex_lock(&budgets->lock);
    /* Or a waiting set would take a place for a member that has ended, and nobody free it. */
    for (size_t i = 0; i < budgets->waiter_count; i++)
        json_object_del(budgets->waiters[i].places, key);
    if (json_at(budgets->held, key)) {
        let_go(budgets, key);
        serve_waiters(budgets);
    }
    pthread_mutex_unlock(&budgets->lock);
}

bool budgets_is_busy(struct budgets *budgets, const json_t *place)
{
    pthread_mutex_lock(&budgets->lock);
    bool is_busy = json_at(budgets->busy, json_text_at(place, "agent"));
    pthread_mutex_unlock(&budgets->lock);
    return is_busy;
}

json_t *budgets_holders(struct budgets *budgets)
{
    json_t *keys = json_array();
    const char *key;
    json_t *place;
    pthread_mutex_lock(&budgets->lock);
    json_object_foreach(budgets->held, key, place)
        json_array_append_new(keys, json_string(key));
    pthread_mutex_unlock(&budgets->lock);
    return keys;
}

size_t budgets_waiting(struct budgets *budgets)
{
    pthread_mutex_lock(&budgets->lock);
    size_t count = budgets->waiter_count;
    pthread_mutex_unlock(&budgets->lock);
    return count;
}
