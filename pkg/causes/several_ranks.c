/* Hang, CollectiveMismatch and Straggler in one recording, which may hold several ranks. */
#include "causes/rules.h"

#include "causes/straggler.h"
#include "causes/stuck_ranks.h"

void judge_ranks(struct inquiry *inquiry)
{
    if (inquiry->is_of_one_rank)
        return;
    AUTO(ranks_free) struct ranks ranks;
    ranks_init(&ranks);
    ranks_add(&ranks, inquiry->of, (struct rank_source){ .number = NO_RANK }, inquiry->exit);
    ranks_settle(&ranks);
    if (ranks.count < 2 || !inquiry->of->sees_waits)
        return;
    AUTO_FREE bool *is_slow = xcalloc(ranks.count, sizeof *is_slow);
    if (!stuck_ranks_judge(&ranks, false, inquiry->causes))
        straggler_find(&ranks, "waits in collectives", is_slow, inquiry->causes);
}
