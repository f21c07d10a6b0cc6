#include "store/rotation.h"

#include "base/clock.h"

#include <pthread.h>

#define READ_EVERY_MS SECOND_MS

struct rotation {
    const struct store_backend *backend;
    char *location;
    struct store_config config;

    pthread_mutex_t lock;
    struct generation *newest;
    json_t *keys; /* as last read; NULL if they cannot change */
    int64_t next_read_ms;
    bool changed;
    bool unusable;
    struct error why_unusable;
};

void generation_release(struct generation **generation)
{
    struct generation *released = TAKE(*generation);
    if (!released || --released->users > 0)
        return;
    released->backend->close(released->state);
    free(released);
}

static int open_generation(struct rotation *rotation, struct error *err)
{
    AUTO(store_config_free)
    struct store_config config = store_config_with_keys(&rotation->config, rotation->keys);
    void *state = NULL;
    if (rotation->backend->open(rotation->location, &config, &state, err) < 0)
        return -1;
    generation_release(&rotation->newest);
    rotation->newest = xcalloc(1, sizeof *rotation->newest);
    *rotation->newest = (struct generation){ state, rotation->backend, 1 };
    return 0;
}

int rotation_open(const struct store_backend *backend, const char *location,
                  const struct store_config *config, struct rotation **out, struct error *err)
{
    struct rotation *rotation = xcalloc(1, sizeof *rotation);
    pthread_mutex_init(&rotation->lock, NULL);
    rotation->backend = backend;
    rotation->location = xstrdup(location);
    rotation->config = store_config_trimmed(config);
    rotation->keys = store_config_read_keys(config);
    if (open_generation(rotation, err) < 0) {
        rotation_free(rotation);
        return -1;
    }
    *out = rotation;
    return 0;
}

void rotation_free(struct rotation *rotation)
{
    if (!rotation)
        return;
    generation_release(&rotation->newest);
    json_decref(rotation->keys);
    store_config_free(&rotation->config);
    pthread_mutex_destroy(&rotation->lock);
    free(rotation->location);
    free(rotation);
}

static void lock_and_refresh(struct rotation *rotation)
{
    pthread_mutex_lock(&rotation->lock);
    if (!rotation->keys || clock_monotonic_ms() < rotation->next_read_ms)
        return;
    rotation->next_read_ms = clock_monotonic_ms() + READ_EVERY_MS;
    json_auto_t *before = TAKE_VALUE(rotation->keys, store_config_read_keys(&rotation->config));
    if (json_equal(before, rotation->keys))
        return;
    rotation->changed = true;
    rotation->unusable = open_generation(rotation, &rotation->why_unusable) < 0;
}

struct generation *rotation_acquire(struct rotation *rotation)
{
    lock_and_refresh(rotation);
    struct generation *generation = rotation->newest;
    generation->users++;
    pthread_mutex_unlock(&rotation->lock);
    return generation;
}

bool rotation_take_change(struct rotation *rotation)
{
    lock_and_refresh(rotation);
    bool changed = TAKE_VALUE(rotation->changed, false);
    pthread_mutex_unlock(&rotation->lock);
    return changed;
}

int rotation_check(struct rotation *rotation, struct error *err)
{
    lock_and_refresh(rotation);
    bool unusable = rotation->unusable;
    if (unusable)
        *err = rotation->why_unusable;
    pthread_mutex_unlock(&rotation->lock);
    return unusable ? error_wrap(err, "the Secret has changed, but its earlier keys stay in use")
                    : 0;
}
