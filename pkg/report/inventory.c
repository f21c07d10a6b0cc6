#include "report/inventory.h"

#include "base/memory.h"

bool inventories_wanted(const struct segment_info *info)
{
    const struct profiler_descriptor *profiler = profiler_named(info->profiler);
    return profiler && profiler->has_inventories && info->weight == WEIGHT_BYTES;
}

static void replace(struct inventory *inventory, const struct profile *segment,
                    const struct segment_info *info, uint64_t weight)
{
    profile_free(inventory->profile);
    *inventory = (struct inventory){ profile_copy(segment), *info, weight };
    inventory->info.findings = NULL;
}

void inventories_add(struct inventories *inventories, const struct profile *segment,
                     const struct segment_info *info)
{
    uint64_t weight = 0;
    for (size_t i = 0; i < profile_sample_count(segment); i++)
        weight += profile_sample(segment, i)->weight;
    if (info->start_ns)
        replace(&inventories->last, segment, info, weight);
    if (info->start_ns && (!inventories->largest.profile || weight > inventories->largest.weight))
        replace(&inventories->largest, segment, info, weight);
}

struct inventory *inventories_choose(struct inventories *inventories, bool has_target_ended)
{
    return !inventories->last.profile ? NULL
           : has_target_ended         ? &inventories->largest
                                      : &inventories->last;
}

void inventories_free(struct inventories *inventories)
{
    profile_free(TAKE(inventories->last.profile));
    profile_free(TAKE(inventories->largest.profile));
}
