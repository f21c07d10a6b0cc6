#include "sampler/resident/fault_pace.h"

#include "base/memory.h"

#include <sys/param.h>

enum {
    USUAL_LEVEL = 4,
    SAMPLES_A_SECOND = 1200,
    SAMPLES_A_SECOND_FOR_HUGE = 6000,
    REVIEW_MS = 1000,
    URGENT_REVIEW_MS = 100,
    SAMPLES_PER_TOLERATED_LOSS = 20,
};

/* Primes, so that they seldom keep step with a loop. */
static const uint32_t periods[] = { 1, 3, 7, 13, 31, 61, 127, 251, 509, 1021 };

struct fault_pace fault_pace_new(int64_t now_ms)
{
    return (struct fault_pace){ USUAL_LEVEL, .since_ms = now_ms };
}

uint32_t fault_pace_period(const struct fault_pace *pace)
{
    return periods[pace->level];
}

bool fault_pace_review(struct fault_pace *pace, bool seeks_huge, int64_t now_ms)
{
    const unsigned top = ARRAY_LENGTH(periods) - 1;
    int64_t elapsed_ms = now_ms - pace->since_ms;
    double allowed = (seeks_huge ? SAMPLES_A_SECOND_FOR_HUGE : SAMPLES_A_SECOND);
    double taken = (double)(pace->samples + pace->lost);
    bool has_lost = (double)pace->lost * SAMPLES_PER_TOLERATED_LOSS > taken;
    if (elapsed_ms < (has_lost || taken > allowed ? URGENT_REVIEW_MS : REVIEW_MS))
        return false;
    if (has_lost && pace->level < USUAL_LEVEL)
        pace->lowest_level = pace->level + 1;
    double faults = taken * periods[pace->level] * 1000 / (double)elapsed_ms;
    unsigned level = MAX(seeks_huge ? 0 : USUAL_LEVEL, pace->lowest_level);
    /* It goes down only with room to spare, so as not to go to and fro. */
    while (level < top && faults / periods[level] > (level < pace->level ? allowed / 2 : allowed))
        level++;
    level = has_lost ? MAX(level, MIN(pace->level + 1, top)) : level;
    bool has_changed = level != pace->level;
    *pace = (struct fault_pace){ level, pace->lowest_level, .since_ms = now_ms };
    return has_changed;
}
