#include "causes/straggler.h"

#include "base/buffer.h"
#include "base/clock.h"
#include "causes/cause.h"
#include "causes/stalls.h"

#include <ctype.h>
#include <math.h>

enum {
    FEWEST_FOR_SPREAD = 7,
    MAX_LISTED_STALLS = 20,
};

/* A steady straggler's gap beats all three of these. */
#define LEAST_GAP 0.10 /* or, if that is less, half of the time that the others do not wait */
#define SAMPLING_DEVIATIONS 3
#define SPREAD_DEVIATIONS 6 /* median absolute ones, which is four of a normal distribution's */
/* A busy node never shares its CPUs out quite evenly. */
#define LEAST_GAP_FOR_CPU 0.25
#define MOST_SAME_WORK 1.5
/* If no rank is late in this much of the stalls, they take turns. */
#define LEAST_OWN_STALLS 0.75
#define LEAST_TOLD_STALL_NS (SECOND_NS / 2)

#define REMEDY "Make that work cheaper, or spread it evenly over the ranks."

static double clamped(double share)
{
    return fmin(fmax(share, 0), 1);
}

/* Of all ranks but the first. */
static double median_of_others(const struct ranks *ranks)
{
    return (ranks->list[ranks->count / 2].share + ranks->list[(ranks->count + 1) / 2].share) / 2;
}

/* The ranks are in order, so this widens a range around the median until it holds half of them. */
static double spread_of_others(const struct ranks *ranks, double median)
{
    size_t low = ranks->count / 2, high = low + 1;
    double spread = 0;
    while (high - low - 1 < ranks->count / 2) {
        double below = low > 0 ? median - ranks->list[low].share : INFINITY;
        double above = high < ranks->count ? ranks->list[high].share - median : INFINITY;
        spread = fmin(below, above);
        if (below < above)
            low--;
        else
            high++;
    }
    return spread;
}

static double extra_run_queue(const struct ranks *ranks, const struct rank *rank)
{
    double others = -rank->run_queue_share;
    for (size_t i = 0; i < ranks->count; i++)
        others += ranks->list[i].run_queue_share;
    return fmax(rank->run_queue_share - others / (double)(ranks->count - 1), 0);
}

/* The ranks that wait clearly less than is usual. They are the first ones. */
static size_t count_slow(const struct ranks *ranks)
{
    double usual = median_of_others(ranks);
    double least_gap = fmin(LEAST_GAP, fmax(LEAST_GAP / 5, (1 - usual) / 2));
    if (ranks->count > FEWEST_FOR_SPREAD)
        least_gap = fmax(least_gap, SPREAD_DEVIATIONS * spread_of_others(ranks, usual));
    size_t count = 0;
    for (; count < ranks->count; count++) {
        const struct rank *rank = &ranks->list[count];
        double mean = clamped((rank->share + usual) / 2);
        double by_chance = SAMPLING_DEVIATIONS * sqrt(2 * mean * (1 - mean) / rank->periods);
        double gap = usual - rank->share;
        if (gap < fmax(least_gap, by_chance) ||
            (gap < LEAST_GAP_FOR_CPU && gap - extra_run_queue(ranks, rank) < least_gap))
            break;
    }
    return count;
}

/* Where the rank spends more than the others do. */
static struct selection find_excess(const struct ranks *ranks, const struct rank *rank)
{
    AUTO_FREE double *by_site = xcalloc(ranks->all.sites.count + 1, sizeof *by_site);
    for (const struct rank *one = ranks->list; one < ranks->list + ranks->count; one++)
        for (size_t i = 0; i < one->time.count; i++)
            by_site[one->time.cells[i].site] +=
                one->time.cells[i].seconds * (one == rank ? 1 : -1 / (double)(ranks->count - 1));
    struct selection excess = { &ranks->all };
    for (uint32_t id = 0; id < ranks->all.sites.count; id++)
        if (by_site[id] > 0)
            selection_add(&excess, (struct cell){ .site = id, .seconds = by_site[id] });
    return excess;
}

/* Its time in the function itself, if that holds the excess; else with all that it calls. */
static double share_in(const struct rank *rank, const struct blame *blame)
{
    const struct observations *of = rank->time.of;
    if (blame->self_seconds < blame->seconds / 2)
        return selection_seconds(&rank->time, FILTER(.function = blame->function));
    double share = 0;
    for (const struct cell *cell = rank->time.cells; cell < rank->time.cells + rank->time.count;
         cell++)
        if (places_path(&of->places, observations_site(of, cell->site)->path)->function ==
            blame->function)
            share += cell->seconds;
    return share;
}

/* ", where it sleeps" and the like. */
static void append_doing(struct buffer *text, const struct selection *time, uint32_t function)
{
    AUTO_SELECTION struct selection there = selection_where(time, FILTER(.function = function));
    enum state state = selection_main_state(&there);
    if (selection_seconds(&there, FILTER(.roles = BIT(ROLE_LOADER_WORKER))) > 0)
        buffer_append_text(text, " That function runs in its DataLoader's workers.");
    else if (state != STATE_RUNNING && state != STATE_POOL)
        buffer_printf(text, " There it %s.", state_verb(state));
}

static void append_longest(struct buffer *text, const struct ranks *ranks,
                           const struct stalls *stalls, bool names_rank)
{
    const struct stall *longest = stalls->list;
    AUTO_FREE char *title = rank_title(&ranks->list[longest->rank]);
    buffer_printf(text, " The %sstall began at %.8s UTC", stalls->count > 1 ? "longest " : "",
                  clock_format(longest->start_ns / MILLISECOND_NS, 0).text + sizeof "YYYY-MM-DD");
    if (longest->end_ns - longest->start_ns > stalls->step_ns)
        buffer_printf(text, " and lasted %.1f s",
                      (double)(longest->end_ns - longest->start_ns) / SECOND_NS);
    buffer_printf(text, "%s%s.", names_rank ? ", in " : "", names_rank ? title : "");
}

static int compare_starts(const void *left, const void *right)
{
    const struct stall *a = left, *b = right;
    return (a->start_ns > b->start_ns) - (a->start_ns < b->start_ns);
}

static json_t *list_stalls(const struct ranks *ranks, struct stalls *stalls)
{
    size_t count = stalls->count < MAX_LISTED_STALLS ? stalls->count : MAX_LISTED_STALLS;
    qsort(stalls->list, count, sizeof *stalls->list, compare_starts);
    json_t *list = json_array();
    for (const struct stall *stall = stalls->list; stall < stalls->list + count; stall++) {
        json_t *entry =
            json_pack("{ss ss}", "start", clock_format(stall->start_ns / MILLISECOND_NS, 3).text,
                      "end", clock_format(stall->end_ns / MILLISECOND_NS, 3).text);
        rank_describe(&ranks->list[stall->rank], entry);
        json_array_append_new(list, entry);
    }
    return list;
}

static void append_lack_of_cpu(struct buffer *text, const struct rank *rank, const char *place)
{
    buffer_append_text(text, " It does the same work, and ");
    if (rank->throttling_limit > 0)
        buffer_printf(text, "is throttled by its CPU limit of %g core%s", rank->throttling_limit,
                      rank->throttling_limit == 1 ? "" : "s");
    else
        buffer_append_text(text, "waits for a CPU");
    buffer_printf(text, " %.0f%% of the time%s%s.", 100 * rank->run_queue_share,
                  place ? ", most of all in " : "", place ?: "");
}

static const char *remedy_for_cpu(const struct rank *rank)
{
    return rank->throttling_limit > 0
               ? "Raise that container's CPU limit, or remove it."
               : "Give it as much CPU as the others: look at its limit and its node.";
}

static struct straggler add_steady(const struct ranks *ranks, const struct stalls *stalls,
                                   const char *waiting, json_t *causes)
{
    const struct rank *rank = ranks->list;
    double own = clamped(rank->share), usual = clamped(median_of_others(ranks));
    AUTO_SELECTION struct selection excess = find_excess(ranks, rank);
    struct blame blame = blame_find(&excess);
    AUTO_FREE char *title = rank_title(rank), *place = blame_place(&blame);
    AUTO_BUFFER struct buffer text = { 0 };
    title[0] = (char)toupper(title[0]);
    buffer_printf(&text,
                  "%s is the straggler: it %s for %.0f%% of the time, the others for %.0f%%.",
                  title, waiting, 100 * own, 100 * usual);
    /* Work that only this rank does waits for a CPU too. */
    double others = -share_in(rank, &blame), work = 0, running = 0;
    for (const struct rank *one = ranks->list; one < ranks->list + ranks->count; one++) {
        others += share_in(one, &blame);
        double ran = selection_seconds(&one->time, EVERYTHING) - one->run_queue_share;
        running = one == rank ? ran : running;
        work += one == rank ? 0 : ran / (double)(ranks->count - 1);
    }
    bool lacks_cpu = rank->run_queue_share > 0 && running < MOST_SAME_WORK * work &&
                     extra_run_queue(ranks, rank) > (usual - own) / 2;
    double cost = usual - own;
    others = fmax(others, 0) / (double)(ranks->count - 1);
    if (lacks_cpu) {
        append_lack_of_cpu(&text, rank, place);
    } else if (place) {
        buffer_printf(&text, " It spends %.0f%% in %s, where they spend %.0f%%.",
                      100 * share_in(rank, &blame), place, 100 * others);
        /* Ranks that share CPUs make up some of it, as one has them all while the rest wait. */
        cost = fmax(cost, share_in(rank, &blame) - others);
        append_doing(&text, &excess, blame.function);
    }
    if (stalls->count > 0 && &ranks->list[stalls->list->rank] == rank &&
        stalls->list->end_ns - stalls->list->start_ns >= LEAST_TOLD_STALL_NS)
        append_longest(&text, ranks, stalls, false);
    json_t *cause =
        cause_add(causes, "Straggler", cost, lacks_cpu ? NULL : &blame,
                  lacks_cpu ? remedy_for_cpu(rank)
                  : place   ? REMEDY
                            : "Look at what it does that the others do not, and at its node.",
                  "%s", text.data);
    return (struct straggler){ rank, cause, lacks_cpu || place };
}

static json_t *add_unsteady(const struct ranks *ranks, const struct stalls *stalls,
                            const struct rank *rank, const bool *is_slow, json_t *causes)
{
    bool rotates = stalls->shares[rank - ranks->list] < LEAST_OWN_STALLS * stalls->share;
    struct blame blame = blame_find(&stalls->late);
    AUTO_FREE char *place = blame_place(&blame);
    AUTO_FREE char *title = rotates ? ranks_title(ranks, is_slow) : rank_title(rank);
    AUTO_BUFFER struct buffer text = { 0 };
    title[0] = (char)toupper(title[0]);
    buffer_printf(&text, "%s %s: the others wait %.0f%% of the time", title,
                  rotates ? "take turns as the straggler" : "is the straggler now and then",
                  100 * stalls->share);
    if (place)
        buffer_printf(&text, ", while %s is in %s", rotates ? "the late one" : "it", place);
    buffer_append_text(&text, ".");
    if (place)
        append_doing(&text, &stalls->late, blame.function);
    append_longest(&text, ranks, stalls, rotates);
    return cause_add(causes, "Straggler", stalls->share, &blame,
                     "Make that work cheaper, or have all ranks do it in the same step.", "%s",
                     text.data);
}

struct straggler straggler_find(const struct ranks *ranks, const char *waiting, bool *is_slow,
                                json_t *causes)
{
    struct straggler found = { 0 };
    if (ranks->count < 2 || !ranks->is_distributed)
        return found;
    AUTO(stalls_free) struct stalls stalls = stalls_find(ranks);
    size_t slow = count_slow(ranks), latest = 0;
    for (size_t i = 1; i < ranks->count; i++)
        latest = stalls.shares[i] > stalls.shares[latest] ? i : latest;
    bool rotates = stalls.are_costly && stalls.shares[latest] < LEAST_OWN_STALLS * stalls.share;
    if (slow > 0 && !rotates) {
        for (size_t i = 0; i < slow; i++)
            is_slow[i] = true;
        found = add_steady(ranks, &stalls, waiting, causes);
    } else if (stalls.are_costly) {
        for (size_t i = 0; i < ranks->count; i++)
            is_slow[i] = stalls.shares[i] >= stalls.shares[latest] / (rotates ? 8 : 2);
        found = (struct straggler){ &ranks->list[latest], .is_explained = true };
        found.cause = add_unsteady(ranks, &stalls, found.rank, is_slow, causes);
    } else {
        return found;
    }
    rank_describe(found.rank, found.cause);
    if (stalls.count > 0)
        json_object_set_new(found.cause, "stalls", list_stalls(ranks, &stalls));
    return found;
}
