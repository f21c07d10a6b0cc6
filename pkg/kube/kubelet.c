#include "kube/kubelet.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "http/client.h"
#include "kube/call.h"

#include <arpa/inet.h>
#include <inttypes.h>
#include <pthread.h>
#include <sys/param.h>

#define CALL_MS (3 * SECOND_MS)
#define FAILURE_KEPT_MS (10 * SECOND_MS)
#define ANSWER_KEPT_MS (2 * MINUTE_MS)
/* Dead nodes can hold no more threads than this. */
#define MAX_CALLS 2
/* The shortest that the API server gives. */
#define TOKEN_LIFETIME_S 600
/* Optional calls may take a fifth of the time, and about 3 s at a stretch. */
#define OPTIONAL_COST 5
#define OPTIONAL_CREDIT_MS (15 * SECOND_MS)
#define MAX_SUMMARY_BYTES ((size_t)4 << 20)

/* The times are on the monotonic clock. */
static struct {
    pthread_mutex_t lock;
    /* By name: {"at", "error", "pods": {UID: TEXT}}. As text, a pod takes a tenth of the memory. */
    json_t *nodes;
    json_t *calling; /* names of nodes, as keys */
    int64_t optional_paid_ms;
    char *token;
    int64_t token_due_ms;
} cache = { .lock = PTHREAD_MUTEX_INITIALIZER };

static int find_url(struct kube *kube, const char *name, char **url, struct error *err)
{
    static const struct kube_resource nodes = { "/api/v1", "nodes" };
    AUTO_FREE char *path = kube_path(&nodes, NULL, name, NULL);
    json_auto_t *node = NULL;
    if (kube_get(kube, path, &node, err) < 0)
        return -1;
    const char *address = json_text_at(
        json_find(json_at(node, "status", "addresses"), "type", "InternalIP"), "address");
    int64_t port = json_integer_at(node, "status", "daemonEndpoints", "kubeletEndpoint", "Port");
    struct in6_addr parsed;
    bool is_v6 = address && inet_pton(AF_INET6, address, &parsed) == 1;
    if (!address || !port || (!is_v6 && inet_pton(AF_INET, address, &parsed) != 1))
        return error_invalid(err, "the node reports no InternalIP and kubelet port");
    *url = xasprintf("https://%s%s%s:%" PRId64 "/stats/summary?only_cpu_and_memory=true",
                     is_v6 ? "[" : "", address, is_v6 ? "]" : "", port);
    return 0;
}

static void keep_token(const char *token)
{
    pthread_mutex_lock(&cache.lock);
    free(cache.token);
    cache.token = token ? xstrdup(token) : NULL;
    cache.token_due_ms = clock_monotonic_ms() + TOKEN_LIFETIME_S * SECOND_MS / 2;
    pthread_mutex_unlock(&cache.lock);
}

static int get_token(struct kube *kube, const char *account, char **token, struct error *err)
{
    pthread_mutex_lock(&cache.lock);
    *token = cache.token && clock_monotonic_ms() < cache.token_due_ms ? xstrdup(cache.token) : NULL;
    pthread_mutex_unlock(&cache.lock);
    if (*token)
        return 0;
    static const struct kube_resource accounts = { "/api/v1", "serviceaccounts" };
    AUTO_FREE char *path = kube_path(&accounts, kube_namespace(kube), account, "token");
    json_auto_t *request =
        json_pack("{ss ss s{si}}", "apiVersion", "authentication.k8s.io/v1", "kind", "TokenRequest",
                  "spec", "expirationSeconds", TOKEN_LIFETIME_S);
    json_auto_t *reply = NULL;
    if (kube_create(kube, path, request, &reply, err) < 0)
        return -1;
    const char *issued = json_text_at(reply, "status", "token");
    if (!issued)
        return error_invalid(err, "the API server gave no token for %s", account);
    keep_token(issued);
    *token = xstrdup(issued);
    return 0;
}

static int get_summary(struct kube *kube, const struct kubelet_query *query, json_t **summary,
                       struct error *err)
{
    AUTO_FREE char *url = NULL;
    AUTO_FREE char *token = NULL;
    if (find_url(kube, query->node, &url, err) < 0 ||
        get_token(kube, query->account, &token, err) < 0)
        return -1;
    AUTO_FREE char *authorization = xasprintf("Authorization: Bearer %s", token);
    struct http_request request = {
        .method = "GET",
        .url = url,
        .headers = (const char *const[]){ authorization, NULL },
        .max_reply_size = MAX_SUMMARY_BYTES,
        .timeout_ms = CALL_MS,
        .cancel = kube_cancel(kube),
    };
    struct http_client *client =
        http_client_new(&(struct http_client_config){ .insecure = true, .proxy = "" });
    AUTO_REPLY struct http_reply reply = { 0 };
    int result = http_send(client, &request, &reply, err);
    http_client_free(client);
    if (result < 0)
        return -1;
    /* The account may have been made anew. */
    if (reply.status == 401)
        keep_token(NULL);
    if (reply.status != 200)
        return error_set(err, ERROR_OTHER, "GET %s answered %d", url, reply.status);
    return json_parse_object(buffer_text(&reply.body), reply.body.size, summary, err);
}

static json_t *figure_of(const json_t *stats)
{
    const json_t *memory = json_at(stats, "memory"); /* not a profiler */
    json_int_t working_set = json_integer_at(memory, "workingSetBytes");
    if (working_set <= 0 || working_set > INT64_C(1) << 50 || !json_time_at(memory, "time"))
        return NULL;
    return json_pack("{sO sI sI}", "time", json_at(memory, "time"), "workingSetBytes", working_set,
                     "rssBytes",
                     (json_int_t)MAX(0, MIN(json_integer_at(memory, "rssBytes"), working_set)));
}

static json_t *pods_of(const json_t *summary)
{
    json_t *pods = json_object();
    size_t index;
    json_t *pod;
    json_array_foreach(json_at(summary, "pods"), index, pod) {
        json_t *containers = json_object();
        size_t place;
        json_t *container;
        json_array_foreach(json_at(pod, "containers"), place, container)
            json_object_set_new(containers, json_text_at(container, "name"), figure_of(container));
        json_auto_t *figures =
            json_pack("{so* so}", "pod", figure_of(pod), "containers", containers);
        AUTO_FREE char *text = json_dumps(figures, JSON_COMPACT);
        json_object_set_new(pods, json_text_at(pod, "podRef", "uid"), json_string(text));
    }
    return pods;
}

static void forget_old_answers(int64_t now_ms)
{
    const char *name;
    json_t *answer;
    void *next;
    json_object_foreach_safe(cache.nodes, next, name, answer)
        if (now_ms - json_integer_at(answer, "at") > ANSWER_KEPT_MS)
            json_object_del(cache.nodes, name);
}

/* Called with the lock held, which it gives up meanwhile. */
static void refresh(struct kube *kube, const struct kubelet_query *query)
{
    int64_t began_ms = clock_monotonic_ms();
    forget_old_answers(began_ms);
    json_object_set_new(cache.calling, query->node, json_true());
    pthread_mutex_unlock(&cache.lock);

    json_auto_t *summary = NULL;
    struct error err;
    bool failed = get_summary(kube, query, &summary, &err) < 0;
    if (failed)
        log_warning("cannot ask a kubelet for memory figures", "node", query->node, "error",
                    err.message);
    json_t *pods = failed ? NULL : pods_of(summary);

    pthread_mutex_lock(&cache.lock);
    int64_t now_ms = clock_monotonic_ms();
    if (failed)
        pods = json_incref(json_at(cache.nodes, query->node, "pods"));
    json_object_set_new(cache.nodes, query->node,
                        json_pack("{sI so* so*}", "at", (json_int_t)now_ms, "pods", pods, "error",
                                  failed ? json_text(err.message) : NULL));
    json_object_del(cache.calling, query->node);
    if (query->is_optional)
        cache.optional_paid_ms =
            MAX(cache.optional_paid_ms, began_ms) + (now_ms - began_ms) * OPTIONAL_COST;
}

static bool is_current(const json_t *answer, const struct kubelet_query *query)
{
    int64_t kept_ms = MAX(query->max_age_ms, json_at(answer, "error") ? FAILURE_KEPT_MS : 0);
    return answer && clock_monotonic_ms() - json_integer_at(answer, "at") <= kept_ms;
}

static bool may_call(const struct kubelet_query *query)
{
    if (json_at(cache.calling, query->node))
        return false;
    if (query->is_optional)
        return json_object_size(cache.calling) < MAX_CALLS - 1 &&
               cache.optional_paid_ms < clock_monotonic_ms() + OPTIONAL_CREDIT_MS;
    return json_object_size(cache.calling) < MAX_CALLS;
}

json_t *kubelet_pod_memory(struct kube *kube, const struct kubelet_query *query)
{
    if (text_is_empty(query->node) || !query->pod_uid)
        return json_pack("{ss}", "error", "the pod is on no node");
    pthread_mutex_lock(&cache.lock);
    if (!cache.nodes) {
        cache.nodes = json_object();
        cache.calling = json_object();
    }
    bool has_answer = is_current(json_at(cache.nodes, query->node), query);
    if (!has_answer && may_call(query)) {
        refresh(kube, query);
        has_answer = true;
    }
    json_t *result = NULL;
    if (has_answer) {
        const json_t *answer = json_at(cache.nodes, query->node);
        const char *text = json_text_at(answer, "pods", query->pod_uid);
        result = text ? json_loads(text, 0, NULL) : json_object();
        json_object_set_new(result, "error", json_copy(json_at(answer, "error")));
    }
    pthread_mutex_unlock(&cache.lock);
    return result;
}
