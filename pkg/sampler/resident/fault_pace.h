/* One in how many page faults is sampled. Each sample costs the target a copy of its stack. Pure.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct fault_pace {
    unsigned level;
    unsigned lowest_level; /* that has lost no samples */
    uint64_t samples, lost;
    int64_t since_ms;
};

struct fault_pace fault_pace_new(int64_t now_ms);
uint32_t fault_pace_period(const struct fault_pace *pace);
/* Returns whether the period has changed. `seeks_huge` is for when huge pages went unseen: their
 * faults are few, and each counts. */
bool fault_pace_review(struct fault_pace *pace, bool seeks_huge, int64_t now_ms);
