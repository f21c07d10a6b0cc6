#include "formats/python_calls.h"

#include <string.h>
#include <sys/param.h>

enum {
    MAX_DEPTH = 1024,
};

void python_calls_add(struct python_calls *calls, struct python_call call)
{
    calls->all = array_reserve(calls->all, &calls->capacity, calls->count + 1, sizeof call);
    calls->all[calls->count++] = call;
}

static int shortest_first(const void *left, const void *right)
{
    const struct python_call *a = left, *b = right;
    int64_t longer_ns = (a->end_ns - a->start_ns) - (b->end_ns - b->start_ns);
    return (longer_ns > 0) - (longer_ns < 0);
}

/* Built-in functions and modules have no place, and are left out. */
static bool add_frame(struct profile *profile, const char *text, uint32_t *id)
{
    const char *close = strstr(text, "): ");
    const char *open = close ? memrchr(text, '(', (size_t)(close - text)) : NULL;
    if (!open)
        return false;
    AUTO_FREE char *file = xstrndup(text, (size_t)(open - text));
    struct frame frame = { FRAME_PYTHON, profile_add_string(profile, close + strlen("): ")),
                           profile_add_string(profile, file),
                           (uint32_t)strtoul(open + 1, NULL, 10) };
    *id = profile_add_frame(profile, &frame);
    return true;
}

uint32_t python_calls_stack(const struct python_calls *calls, const struct catalog *catalog,
                            uint32_t tid, int64_t start_ns, int64_t end_ns, struct profile *profile)
{
    AUTO_FREE struct python_call *around = xcalloc(MAX_DEPTH, sizeof *around);
    size_t count = 0, depth = 0;
    for (size_t i = 0; i < calls->count && count < MAX_DEPTH; i++) {
        const struct python_call *call = &calls->all[i];
        if (call->tid == tid &&
            MIN(call->end_ns, end_ns) - MAX(call->start_ns, start_ns) > (end_ns - start_ns) / 2)
            around[count++] = *call;
    }
    qsort(around, count, sizeof *around, shortest_first);
    uint32_t frames[MAX_DEPTH];
    for (size_t i = 0; i < count; i++)
        depth += add_frame(profile, catalog_name(catalog, around[i].name), &frames[depth]);
    return depth ? profile_add_stack(profile, frames, depth) : TRACE_NONE;
}
