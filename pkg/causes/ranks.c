#include "causes/ranks.h"

#include "base/buffer.h"
#include "base/clock.h"
#include "base/text.h"
#include "causes/loop.h"
#include "causes/throttling.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum {
    MAX_SITES = 1 << 18,
    MAX_NUMBERS_IN_TITLE = 6,
};

#define LEAST_KEPT_SHARE 0.001

/* One recording on its way in. */
struct adoption {
    struct ranks *into;
    const struct observations *from;
    uint32_t *sites; /* the job's, plus one */
};

void ranks_init(struct ranks *ranks)
{
    *ranks = (struct ranks){ 0 };
    observations_init(&ranks->all);
}

void ranks_free(struct ranks *ranks)
{
    for (size_t i = 0; i < ranks->count + ranks->bystanders; i++) {
        selection_free(&ranks->list[i].time);
        trail_free(&ranks->list[i].trail);
    }
    free(ranks->list);
    observations_free(&ranks->all);
}

const struct site *ranks_site(const struct ranks *ranks, uint32_t site)
{
    return observations_site(&ranks->all, site);
}

uint32_t ranks_adopt_function(struct ranks *ranks, const struct places *from, uint32_t function)
{
    struct places *places = &ranks->all.places;
    const struct function_facts *facts = &from->functions[function];
    uint32_t name = places_add_text(places, places_text(from, facts->name));
    return places_add_function(places, facts->kind, name,
                               places_add_text(places, places_text(from, facts->file)));
}

static uint32_t adopt_path(struct ranks *ranks, const struct places *from, uint32_t leaf)
{
    uint32_t chain[128], adopted = NO_PATH;
    size_t depth = 0;
    for (; leaf != NO_PATH && depth < ARRAY_LENGTH(chain); leaf = places_path(from, leaf)->parent)
        chain[depth++] = leaf;
    while (depth-- > 0) {
        const struct path *path = places_path(from, chain[depth]);
        uint32_t function = ranks_adopt_function(ranks, from, path->function);
        adopted =
            places_add_path(&ranks->all.places, (struct path){ adopted, function, path->line });
    }
    return adopted;
}

static uint32_t adopt_site(struct adoption *adoption, uint32_t id)
{
    struct ranks *ranks = adoption->into;
    const struct places *from = &adoption->from->places;
    if (!adoption->sites[id]) {
        struct site site = *observations_site(adoption->from, id);
        site.path = adopt_path(ranks, from, site.path);
        site.callee = ranks_adopt_function(ranks, from, site.callee);
        site.collective = ranks_adopt_function(ranks, from, site.collective);
        uint32_t known = 0;
        if (ranks->all.sites.count >= MAX_SITES &&
            !intern_find(&ranks->all.sites, &site, sizeof site, &known))
            site.path = site.callee = 0;
        adoption->sites[id] = 1 + intern_add(&ranks->all.sites, &site, sizeof site);
    }
    return adoption->sites[id] - 1;
}

bool site_is_setup(const struct observations *observations, const struct site *site)
{
    const struct places *places = &observations->places;
    return site->activity == ACTIVITY_IMPORT || site->activity == ACTIVITY_SHUTDOWN ||
           (site->collective &&
            places->functions[site->collective].sign->flags & SIGN_JOINS_OR_LEAVES);
}

/* Ranks may take their first step late for a reason, so start-up is left out only if it shows. */
static uint32_t find_steady_start(const struct observations *of, uint32_t thread)
{
    struct loop loop = loop_of_threads(of, &thread, 1);
    uint32_t steady_from = 0;
    for (size_t i = 0; i < loop.time.count; i++)
        if (loop.time.cells[i].interval < loop.steady_from &&
            site_is_setup(of, observations_site(of, loop.time.cells[i].site)))
            steady_from = loop.steady_from;
    loop_free(&loop);
    return steady_from;
}

static bool is_of_rank(const struct observations *of, uint32_t thread, const struct rank *rank)
{
    return of->threads[thread].pid == rank->pid ||
           observations_descends(of, of->threads[thread].pid, rank->pid);
}

/* A wait for the loader is time that its workers spend, so it goes by their sites. */
static void add_loader_wait(const struct observations *of, const struct rank *rank,
                            const struct selection *waits, struct sums *by_site)
{
    AUTO_SELECTION struct selection work = { of };
    for (uint32_t id = 0; id < of->thread_count && waits->count > 0; id++)
        if (is_of_rank(of, id, rank))
            selection_add_thread(&work, id,
                                 FILTER(.roles = BIT(ROLE_LOADER_WORKER), .in_own_code = true));
    const struct selection *part = work.count ? &work : waits;
    double scale = selection_seconds(waits, EVERYTHING) / selection_seconds(part, EVERYTHING);
    for (size_t i = 0; i < part->count; i++)
        *sums_at(by_site, (struct sum_key){ { part->cells[i].site } }) +=
            scale * part->cells[i].seconds;
}

/* PyTorch runs a GPU's backward pass, and so DDP's collectives, on a thread of its own. */
static double autograd_wait_seconds(const struct observations *of, const struct rank *rank,
                                    uint32_t from)
{
    double most_s = 0;
    unsigned waits = BIT(ACTIVITY_COMMUNICATION) | BIT(ACTIVITY_GPU_SYNC);
    for (uint32_t id = 0; id < of->thread_count; id++)
        if (of->threads[id].pid == rank->pid && of->threads[id].tid != rank->tid &&
            text_after(places_text(&of->places, of->threads[id].name), "pt_autograd"))
            most_s =
                fmax(most_s, thread_seconds(of, id, FILTER(.activities = waits, .from = from)));
    return most_s;
}

static bool has_thread_named(const struct observations *of, uint32_t pid, const char *part)
{
    for (uint32_t id = 0; id < of->thread_count; id++)
        if (of->threads[id].pid == pid &&
            strstr(places_text(&of->places, of->threads[id].name), part))
            return true;
    return false;
}

/* In a pod, a wait has no native frames to show DDP's collective. But a backward pass on the CPU
 * has nothing else to wait for. */
static bool hides_collective(const struct site *site)
{
    return site->activity == ACTIVITY_BACKWARD && site->flags & SITE_WAITING &&
           (site->state == STATE_LOCK || site->state == STATE_RESULT ||
            site->state == STATE_POOL) &&
           site->work != WORK_OWN;
}

static void measure_time(struct adoption *adoption, uint32_t thread, struct rank *rank)
{
    const struct observations *of = adoption->from;
    const struct observed_thread *own = &of->threads[thread];
    struct selection time = selection_of_thread(of, thread);
    uint32_t from = find_steady_start(of, thread);
    AUTO(sums_free) struct sums by_site = { 0 };
    AUTO_SELECTION struct selection loader_waits = { of };
    double all_s = 0, waiting_s = 0, working_s = 0;
    bool reduces_on_cpu =
        has_thread_named(of, rank->pid, "gloo") && !has_thread_named(of, rank->pid, "pt_autograd");
    for (const struct cell *cell = time.cells; cell < time.cells + time.count; cell++) {
        const struct site *site = observations_site(of, cell->site);
        if (cell->interval < from || site_is_setup(of, site))
            continue;
        all_s += cell->seconds;
        bool is_hidden = reduces_on_cpu && hides_collective(site);
        rank->takes_part |= is_hidden;
        if (site_awaits_ranks(site) || is_hidden)
            waiting_s += cell->seconds;
        else if (site->activity == ACTIVITY_LOADING && site->flags & SITE_WAITING)
            selection_add(&loader_waits, *cell);
        else
            *sums_at(&by_site, (struct sum_key){ { cell->site } }) += cell->seconds;
        working_s += site_awaits_ranks(site) || site->flags & SITE_WAITING ? 0 : cell->seconds;
    }
    add_loader_wait(of, rank, &loader_waits, &by_site);
    rank->steady_ns = of->intervals[from].start_ns;
    rank->periods = own->accounted_in ? own->trail.samples : own->trail.periods;
    if (of->sees_waits) {
        waiting_s += autograd_wait_seconds(of, rank, from);
        rank->share = all_s > 0 ? waiting_s / all_s : 1;
        rank->periods *= all_s > 0 ? all_s / selection_seconds(&time, EVERYTHING) : INFINITY;
    } else {
        /* No thread is seen to sleep, so all that is not work counts as waiting. */
        all_s = of->seconds;
        rank->share = 1 - working_s / all_s;
        rank->periods = all_s * SECOND_NS / (double)own->trail.period_ns;
    }
    rank->periods = rank->periods > 0 ? rank->periods : INFINITY;
    if (own->run_queue_s > 0 && all_s > 0)
        rank->run_queue_share =
            working_s / all_s * own->run_queue_s / (own->running_s + own->run_queue_s);
    rank->throttling_limit = throttling_find(of).cores;
    for (uint32_t id = 0; id < by_site.keys.count; id++)
        if (by_site.values[id] >= LEAST_KEPT_SHARE * all_s)
            selection_add(&rank->time, (struct cell){ .site = adopt_site(
                                                          adoption, sums_key(&by_site, id).ids[0]),
                                                      .seconds = by_site.values[id] / all_s });
}

static void adopt_trail(struct adoption *adoption, const struct trail *from, struct trail *to)
{
    *to = (struct trail){ from->step_ns, from->first, xcalloc(from->count + 1, sizeof *to->moments),
                          from->count };
    for (size_t i = 0; i < from->count; i++)
        if (from->moments[i].site)
            to->moments[i] = (struct moment){ adopt_site(adoption, from->moments[i].site - 1) + 1,
                                              from->moments[i].long_wait };
}

static void measure_end(struct adoption *adoption, uint32_t thread, const json_t *exit,
                        struct rank *rank)
{
    const struct observations *of = adoption->from;
    rank->has_succeeded = exit_is_success(exit);
    rank->standstill = standstill_find(of, thread, exit);
    if (!rank->standstill.is_seen)
        return;
    for (uint32_t id = 0; id < of->thread_count && !rank->works_meanwhile; id++)
        rank->works_meanwhile =
            is_of_rank(of, id, rank) && standstill_sees_work(of, &rank->standstill, id);
    rank->standstill.site = adopt_site(adoption, rank->standstill.site);
}

struct rank *ranks_append(struct ranks *ranks, struct rank_source source)
{
    if (ranks->count == RANKS_MAX) {
        ranks->is_cut = true;
        return NULL;
    }
    ranks->list =
        array_reserve(ranks->list, &ranks->capacity, ranks->count + 1, sizeof *ranks->list);
    ranks->list[ranks->count] =
        (struct rank){ ranks->count, source,     source.number,       .gpu = -1,
                       .peers = 1,   .share = 1, .periods = INFINITY, .time.of = &ranks->all };
    return &ranks->list[ranks->count++];
}

/* Processes that share a number, or have none, were started in order by one launcher. */
static int64_t choose_number(const struct rank_process *processes, size_t count, size_t index,
                             struct rank_source source)
{
    size_t first = index, end = index;
    int64_t own = processes[index].number;
    while (first > 0 && processes[first - 1].number == own)
        first--;
    while (end < count && processes[end].number == own)
        end++;
    int64_t base = own != NO_RANK ? own : source.number;
    if (end - first == 1)
        return base;
    int64_t number =
        (base == NO_RANK ? 0 : base) * (int64_t)(end - first) + (int64_t)(index - first);
    return number <= INT32_MAX ? number : NO_RANK;
}

void ranks_add(struct ranks *ranks, const struct observations *observations,
               struct rank_source source, const json_t *exit)
{
    size_t count = 0;
    AUTO_FREE struct rank_process *processes = rank_processes_find(observations, &count);
    AUTO_FREE uint32_t *sites = xcalloc(observations->sites.count + 1, sizeof *sites);
    struct adoption adoption = { ranks, observations, sites };
    for (size_t i = 0; i < count; i++) {
        const struct rank_process *process = &processes[i];
        struct rank *rank = ranks_append(ranks, source);
        if (!rank)
            return;
        rank->number = choose_number(processes, count, i, source);
        rank->pid = process->pid;
        rank->tid = observations->threads[process->thread].tid;
        rank->entry = ranks_adopt_function(ranks, &observations->places, process->entry);
        rank->peers = count;
        rank->has_own_number = process->number != NO_RANK;
        rank->takes_part = process->takes_part;
        rank->has_steps = process->has_steps;
        rank->window_s = observations->seconds;
        measure_time(&adoption, process->thread, rank);
        if (observations->sees_waits) {
            adopt_trail(&adoption, &observations->threads[process->thread].trail, &rank->trail);
            measure_end(&adoption, process->thread, exit, rank);
        }
        /* A collective that blocks takes so little CPU that there may be no sample of it. */
        ranks->is_distributed |= rank->has_own_number && !observations->sees_waits;
    }
}

const struct rank *ranks_owner(const struct ranks *ranks, size_t first,
                               const struct observations *observations, uint32_t pid)
{
    const struct rank *end = ranks->list + ranks->count, *owner = NULL;
    for (const struct rank *rank = ranks->list + first; rank < end; rank++) {
        if (rank->pid == pid)
            return rank;
        if (observations_descends(observations, pid, rank->pid))
            owner = rank;
    }
    long main = observations_main_thread(observations, pid);
    if (owner || (main >= 0 && observations->threads[main].parent_pid) ||
        (main >= 0 &&
         thread_seconds(observations, (uint32_t)main, FILTER(.roles = BIT(ROLE_LAUNCHER))) > 0))
        return owner;
    /* Older recordings know no parents, so there the number must do. */
    int64_t number =
        main < 0 ? NO_RANK
                 : rank_parse(places_text(&observations->places, observations->threads[main].rank));
    for (const struct rank *rank = ranks->list + first; rank < end; rank++)
        if (rank->has_own_number ? rank->number == number : rank->peers == 1)
            return rank;
    return NULL;
}

static int compare_ranks(const void *left, const void *right)
{
    const struct rank *a = left, *b = right;
    return a->is_bystander - b->is_bystander
               ?: (a->share > b->share) - (a->share < b->share)
               ?: (a->number > b->number) - (a->number < b->number)
               ?: (a->id > b->id) - (a->id < b->id);
}

static bool has_key(const struct intern *table, int64_t key)
{
    uint32_t ignored = 0;
    return intern_find(table, &key, sizeof key, &ignored);
}

/* With only LOCAL_RANK, each pod counts from 0. */
static void make_numbers_global(struct ranks *ranks)
{
    AUTO_INTERN struct intern numbers = { 0 };
    bool repeat = false, are_local = true;
    for (const struct rank *rank = ranks->list; rank < ranks->list + ranks->count; rank++) {
        if (rank->is_bystander)
            continue;
        repeat |= has_key(&numbers, rank->number);
        intern_add(&numbers, &rank->number, sizeof rank->number);
        are_local &= rank->source.number != NO_RANK && rank->number != NO_RANK &&
                     rank->number < (int64_t)rank->peers &&
                     rank->source.number < INT32_MAX / RANKS_MAX;
    }
    for (size_t i = 0; i < ranks->count && repeat && are_local; i++)
        if (!ranks->list[i].is_bystander)
            ranks->list[i].number += ranks->list[i].source.number * (int64_t)ranks->list[i].peers;
}

/* One that shows no collective is still a rank if it runs what the ranks run, if it has a number
 * that no other has, or if nothing was seen of it at all. */
static void mark_bystanders(struct ranks *ranks)
{
    AUTO_INTERN struct intern numbers = { 0 };
    AUTO_INTERN struct intern entries = { 0 };
    struct rank *end = ranks->list + ranks->count;
    for (const struct rank *rank = ranks->list; rank < end; rank++) {
        if (!rank->takes_part)
            continue;
        ranks->is_distributed = true;
        intern_add(&numbers, &rank->number, sizeof rank->number);
        intern_add(&entries, &(int64_t){ rank->entry }, sizeof(int64_t));
    }
    for (struct rank *rank = ranks->list; rank < end && numbers.count > 0; rank++) {
        bool is_alike = rank->has_steps || (rank->entry && has_key(&entries, rank->entry));
        bool has_number = (rank->has_own_number || !rank->pid) && rank->number != NO_RANK &&
                          !has_key(&numbers, rank->number);
        rank->is_bystander = !rank->takes_part && !is_alike && !has_number;
        ranks->bystanders += rank->is_bystander;
    }
}

void ranks_settle(struct ranks *ranks)
{
    if (ranks->count == 0)
        return;
    mark_bystanders(ranks);
    make_numbers_global(ranks);
    qsort(ranks->list, ranks->count, sizeof *ranks->list, compare_ranks);
    ranks->count -= ranks->bystanders;
}

char *rank_title(const struct rank *rank)
{
    struct buffer text = { 0 };
    const char *node = rank->source.node;
    if (rank->gpu >= 0)
        buffer_printf(&text, "GPU %" PRId64 " of ", rank->gpu);
    bool by_number = rank->number != NO_RANK && rank->gpu < 0;
    if (by_number)
        buffer_printf(&text, "rank %" PRId64 " (", rank->number);
    if (rank->source.pod)
        buffer_printf(&text, "pod %s%s%s", rank->source.pod, node ? " on " : "", node ? node : "");
    else
        buffer_printf(&text, "process %u", rank->pid);
    buffer_append_text(&text, by_number ? ")" : "");
    return buffer_take(&text);
}

static int compare_numbers(const void *left, const void *right)
{
    int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

char *ranks_title(const struct ranks *ranks, const bool *chosen)
{
    AUTO_FREE int64_t *numbers = xcalloc(ranks->count + 1, sizeof *numbers);
    size_t count = 0, last = 0;
    for (size_t i = 0; i < ranks->count; i++)
        if (chosen[i])
            numbers[count++] = ranks->list[last = i].number;
    qsort(numbers, count, sizeof *numbers, compare_numbers);
    if (count == 1)
        return rank_title(&ranks->list[last]);
    if (count == 0 || count > MAX_NUMBERS_IN_TITLE || numbers[0] == NO_RANK)
        return xasprintf("%zu ranks", count);
    struct buffer text = { 0 };
    for (size_t i = 0; i < count; i++)
        buffer_printf(&text, "%s%" PRId64,
                      i == 0          ? "ranks "
                      : i + 1 < count ? ", "
                                      : " and ",
                      numbers[i]);
    return buffer_take(&text);
}

void rank_describe(const struct rank *rank, json_t *to)
{
    if (rank->number != NO_RANK)
        json_object_set_new(to, "rank", json_integer(rank->number));
    if (rank->source.pod) {
        json_object_set_new(to, "pod", json_text(rank->source.pod));
    } else {
        json_object_set_new(to, "pid", json_integer(rank->pid));
        json_object_set_new(to, "tid", json_integer(rank->tid));
    }
}
