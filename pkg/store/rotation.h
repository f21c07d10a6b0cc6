/* A store's backend, opened anew whenever its keys change. A call or an upload ends with the keys
 * that it began with. Safe from many threads. */
#pragma once

#include "store/backend.h"

struct rotation;

/* The backend as it was opened with one set of keys. */
struct generation {
    void *state;
    const struct store_backend *backend;
    _Atomic unsigned users;
};

int rotation_open(const struct store_backend *backend, const char *location,
                  const struct store_config *config, struct rotation **out, struct error *err);
void rotation_free(struct rotation *rotation);

/* The newest, which stays open until it is released. */
struct generation *rotation_acquire(struct rotation *rotation);
void generation_release(struct generation **generation);
/* Whether the keys have changed since this was last asked. */
bool rotation_take_change(struct rotation *rotation);
/* Fails while the newest keys cannot be used at all, and so earlier ones still are. */
int rotation_check(struct rotation *rotation, struct error *err);

#define AUTO_GENERATION AUTO(generation_release)
