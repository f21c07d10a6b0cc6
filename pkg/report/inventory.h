/* Each segment of a profile of resident memory holds the whole answer up to then, so a report is
 * made from one of them. */
#pragma once

#include "profile/segment.h"

struct inventory {
    struct profile *profile; /* NULL if there is none */
    struct segment_info info;
    uint64_t weight;
};

struct inventories {
    struct inventory last, largest;
};

bool inventories_wanted(const struct segment_info *info);
void inventories_add(struct inventories *inventories, const struct profile *segment,
                     const struct segment_info *info);
/* A program frees its memory as it ends, and a kill frees all of it, so then it is the largest. */
struct inventory *inventories_choose(struct inventories *inventories, bool has_target_ended);
void inventories_free(struct inventories *inventories);
