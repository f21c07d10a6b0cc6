#include "gpu/collectives.h"

#include "base/text.h"

#include <sys/param.h>

static int element_bytes(const char *type)
{
    static const struct {
        const char *prefix;
        int bytes;
    } types[] = { { "Float8", 1 }, { "Float", 4 }, { "BFloat16", 2 }, { "Half", 2 },
                  { "Double", 8 }, { "Long", 8 },  { "Int", 4 },      { "Short", 2 },
                  { "Byte", 1 },   { "Char", 1 },  { "Bool", 1 } };
    for (size_t i = 0; i < ARRAY_LENGTH(types); i++)
        if (text_after(type, types[i].prefix))
            return types[i].bytes;
    return 0;
}

void collectives_add(struct collectives *collectives, struct collective collective)
{
    struct total *total = totals_at(&collectives->totals, collective.name,
                                    (uint32_t)MIN(MAX(collective.group_size, 0), INT32_MAX));
    total->count++;
    total->gpu_ns += (double)collective.duration_ns;
    total->bytes += (double)MAX(collective.elements, 0) * element_bytes(collective.element_type);
}
