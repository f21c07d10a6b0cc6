#include "sampler/pace.h"

#include <sys/param.h>

enum {
    FULL_PACE_HZ = 99,
    SPARSE_HZ = 20,
    SPARSE_STRIDE = 3,
    /* That still leaves two looks in each segment. */
    MAX_SLOWNESS = 9,
};

struct pace pace_of(unsigned frequency_hz)
{
    unsigned slowness = MIN(MAX(FULL_PACE_HZ / frequency_hz, 1), MAX_SLOWNESS);
    return (struct pace){
        .tick_ms = INT64_C(40) * slowness,
        .tick_slack_ms = slowness > 2 ? 300 : 220,
        .scan_ms = INT64_C(1000) * MIN(slowness, 5),
        .look_rest_ms = INT64_C(50) * slowness,
        .calm_rest_ms = MAX(INT64_C(50) * slowness, 240),
        .rest_factor = 100 * MIN(slowness, 5),
        .early_looks = 600 / slowness,
        .is_sparse = frequency_hz <= SPARSE_HZ,
        .reading_stride = frequency_hz <= SPARSE_HZ ? SPARSE_STRIDE : 1,
    };
}
