#include "controller/namespaces.h"

#include "api/resources.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "kube/cache.h"
#include "kube/watch.h"

#include <pthread.h>
#include <string.h>

#define USER_RANGE_ANNOTATION "openshift.io/sa.scc.uid-range"

static const struct kube_resource config_maps = { "/api/v1", "configmaps" };
static const struct kube_resource limit_ranges = { "/api/v1", "limitranges" };
static const struct kube_resource quotas = { "/api/v1", "resourcequotas" };

enum cached_kind {
    CACHED_NAMESPACES,
    CACHED_LIMIT_RANGES,
    CACHED_QUOTAS,
    CACHED_KINDS,
};

struct namespaces {
    struct kube *kube;
    const char *image;
    char *blocks_path;
    struct kube_cache *caches[CACHED_KINDS];
    struct kube_watch *blocks_watch;

    pthread_mutex_t lock;
    json_t *blocks; /* a ConfigMap's data: "TIME IMAGE" by name, so that a new image lifts them */
    char default_level[16];
};

/* The last of FIRST/COUNT or FIRST-LAST, as the workload gets the first. */
static int64_t user_in_range(const char *range)
{
    char *end = NULL;
    uint64_t first = strtoull(range ?: "", &end, 10);
    uint64_t second = *end ? strtoull(end + 1, NULL, 10) : 0;
    uint64_t last = *end == '/' ? first + second - 1 : second;
    return first && last >= first && last <= INT32_MAX ? (int64_t)last : 0;
}

static json_t *extract_namespace(const json_t *object)
{
    const json_t *metadata = json_at(object, "metadata");
    return json_pack(
        "{ss* sI}", "level", json_text_at(metadata, "labels", POD_SECURITY_LABEL), "user",
        (json_int_t)user_in_range(json_text_at(metadata, "annotations", USER_RANGE_ANNOTATION)));
}

static json_t *extract_limit_range(const json_t *object)
{
    return json_incref(json_at(object, "spec", "limits"));
}

static json_t *extract_quota(const json_t *object)
{
    const json_t *spec = json_at(object, "spec");
    return json_pack("{sO* sO* sb}", "hard", json_at(spec, "hard"), "used",
                     json_at(object, "status", "used"), "scoped",
                     json_at(spec, "scopes") || json_at(spec, "scopeSelector"));
}

static const struct kube_cache_config cached_kinds[CACHED_KINDS] = {
    [CACHED_NAMESPACES] = { &namespace_resource, true, extract_namespace },
    [CACHED_LIMIT_RANGES] = { &limit_ranges, false, extract_limit_range },
    [CACHED_QUOTAS] = { &quotas, false, extract_quota },
};

static void note_blocks(void *context, json_t *config_map, bool deleted)
{
    struct namespaces *namespaces = context;
    pthread_mutex_lock(&namespaces->lock);
    json_decref(namespaces->blocks);
    namespaces->blocks = deleted ? NULL : json_incref(json_at(config_map, "data"));
    pthread_mutex_unlock(&namespaces->lock);
}

struct namespaces *namespaces_start(struct kube *kube, const struct controller_config *config)
{
    struct namespaces *namespaces = xcalloc(1, sizeof *namespaces);
    AUTO_FREE char *blocks_name = xasprintf("%s-blocked-namespaces", config->name);
    namespaces->kube = kube;
    namespaces->image = config->agent.image;
    namespaces->blocks_path = kube_path(&config_maps, kube_namespace(kube), blocks_name, NULL);
    pthread_mutex_init(&namespaces->lock, NULL);

    for (size_t kind = 0; kind < CACHED_KINDS; kind++)
        namespaces->caches[kind] = kube_cache_start(kube, &cached_kinds[kind]);
    AUTO_FREE char *own_maps = kube_path(&config_maps, kube_namespace(kube), NULL, NULL);
    AUTO_FREE char *selector = xasprintf("metadata.name=%s", blocks_name);
    namespaces->blocks_watch = kube_watch_start(kube, &(struct kube_watch_config){
                                                          .path = own_maps,
                                                          .field_selector = selector,
                                                          .on_object = note_blocks,
                                                          .context = namespaces,
                                                      });
    return namespaces;
}

bool namespaces_synced(struct namespaces *namespaces)
{
    pthread_mutex_lock(&namespaces->lock);
    bool has_default = *namespaces->default_level;
    pthread_mutex_unlock(&namespaces->lock);
    for (size_t kind = 0; kind < CACHED_KINDS; kind++)
        if (!kube_cache_synced(namespaces->caches[kind]))
            return false;
    return has_default && kube_watch_synced(namespaces->blocks_watch);
}

void namespaces_stop(struct namespaces *namespaces)
{
    if (!namespaces)
        return;
    for (size_t kind = 0; kind < CACHED_KINDS; kind++)
        kube_cache_stop(namespaces->caches[kind]);
    kube_watch_stop(namespaces->blocks_watch);
    pthread_mutex_destroy(&namespaces->lock);
    json_decref(namespaces->blocks);
    free(namespaces->blocks_path);
    free(namespaces);
}

/* Since when the current image is blocked there, or 0. */
static int64_t blocked_since_ms(struct namespaces *namespaces, const char *name)
{
    pthread_mutex_lock(&namespaces->lock);
    AUTO_FREE char *block = text_trimmed(json_text_at(namespaces->blocks, name));
    pthread_mutex_unlock(&namespaces->lock);
    char *image = block;
    int64_t since_ms = 0;
    return clock_parse(strsep(&image, " "), &since_ms) && text_equal(image, namespaces->image)
               ? since_ms
               : 0;
}

bool namespaces_knows(struct namespaces *namespaces, const char *name)
{
    json_auto_t *known = kube_cache_get(namespaces->caches[CACHED_NAMESPACES], "", name);
    return known;
}

struct namespace_facts namespaces_facts(struct namespaces *namespaces, const char *name,
                                        struct kube *kube)
{
    struct namespace_facts facts = { name, .image_blocked = blocked_since_ms(namespaces, name) };
    json_auto_t *known = kube_cache_get(namespaces->caches[CACHED_NAMESPACES], "", name);
    json_auto_t *object = NULL;
    struct error err;
    if (!known && kube &&
        resource_find(kube, &namespace_resource, NULL, name, NULL, &object, &err) < 0)
        log_warning("cannot read a namespace", "namespace", name, "error", err.message);
    if (object)
        known = extract_namespace(object);
    if (!known)
        return facts;
    facts.user = json_integer_at(known, "user");
    pthread_mutex_lock(&namespaces->lock);
    snprintf(facts.pod_security, sizeof facts.pod_security, "%s",
             json_text_at(known, "level") ?: namespaces->default_level);
    pthread_mutex_unlock(&namespaces->lock);
    return facts;
}

json_t *namespaces_limit_ranges(struct namespaces *namespaces, const char *name)
{
    return kube_cache_list(namespaces->caches[CACHED_LIMIT_RANGES], name);
}

json_t *namespaces_quotas(struct namespaces *namespaces, const char *name)
{
    return kube_cache_list(namespaces->caches[CACHED_QUOTAS], name);
}

void namespaces_set_default_level(struct namespaces *namespaces, const char *level)
{
    pthread_mutex_lock(&namespaces->lock);
    snprintf(namespaces->default_level, sizeof namespaces->default_level, "%s", level);
    pthread_mutex_unlock(&namespaces->lock);
}

bool namespaces_learn_level(struct namespaces *namespaces, const char *name, const char *level)
{
    struct kube_cache *cache = namespaces->caches[CACHED_NAMESPACES];
    json_auto_t *known = kube_cache_get(cache, "", name);
    bool is_news = level && known && !json_at(known, "level");
    if (is_news)
        kube_cache_amend(cache, "", name,
                         json_pack("{ss sO}", "level", level, "user", json_at(known, "user")));
    return is_news;
}

static int write_block(struct namespaces *namespaces, const char *name, json_t *block,
                       struct error *err)
{
    json_auto_t *patch = json_pack("{s{so}}", "data", name, block);
    return kube_patch(namespaces->kube, namespaces->blocks_path, KUBE_MERGE_PATCH, patch, NULL,
                      err);
}

int namespaces_block_image(struct namespaces *namespaces, const char *name, struct error *err)
{
    if (blocked_since_ms(namespaces, name))
        return 0;
    log_warning("no more sidecars until the image can be pulled", "namespace", name, "image",
                namespaces->image);
    return write_block(
        namespaces, name,
        json_textf("%s %s", clock_format(clock_wall_ms(), 0).text, namespaces->image), err);
}

int namespaces_note_agent_start(struct namespaces *namespaces, const char *name, int64_t started_ms,
                                struct error *err)
{
    int64_t since_ms = blocked_since_ms(namespaces, name);
    if (!since_ms || started_ms <= since_ms)
        return 0;
    log_info("the image can be pulled again", "namespace", name);
    return write_block(namespaces, name, json_null(), err);
}

const char *pod_security_refusal(const char *message)
{
    if (strstr(message, "violates PodSecurity \"restricted"))
        return "restricted";
    return strstr(message, "violates PodSecurity") ? "baseline" : NULL;
}
