#include "sampler/resident/growth.h"

#include <math.h>
#include <sys/param.h>

#define BUCKET_MS 250
#define PARTS_OF_WINDOW 8

void growth_note(struct growth *growth, int64_t now_ms, double size)
{
    if (!growth->began_ms)
        *growth = (struct growth){ now_ms, 0, { size }, { size }, size };
    /* A bucket with no reading has the size from before. */
    for (int64_t now = (now_ms - growth->began_ms) / BUCKET_MS; growth->bucket < now;) {
        double start = ++growth->bucket == now ? size : growth->size;
        growth->last[growth->bucket % GROWTH_BUCKETS] = start;
        if (growth->bucket < GROWTH_BUCKETS)
            growth->first[growth->bucket] = start;
    }
    double *lowest = &growth->last[growth->bucket % GROWTH_BUCKETS];
    *lowest = fmin(*lowest, size);
    if (growth->bucket < GROWTH_BUCKETS)
        growth->first[growth->bucket] = *lowest;
    growth->size = size;
}

double growth_so_far(const struct growth *growth)
{
    int64_t all = growth->bucket + 1;
    int64_t span = MIN(MAX(all / PARTS_OF_WINDOW, MIN(3, (all + 1) / 2)), GROWTH_BUCKETS);
    double before = INFINITY, after = INFINITY;
    for (int64_t i = 0; i < span; i++) {
        before = fmin(before, growth->first[i]);
        after = fmin(after, growth->last[(growth->bucket - i) % GROWTH_BUCKETS]);
    }
    /* Steady growth has gone on since the last span began. */
    double scale = all > span ? ((double)all - 0.5) / (double)(all - span) : 1;
    return fmax(fmin((after - before) * scale, growth->size - before), 0);
}
