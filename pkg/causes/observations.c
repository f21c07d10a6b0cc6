#include "causes/observations.h"

#include "base/clock.h"
#include "base/sort.h"
#include "base/text.h"

#include <math.h>

enum {
    MAX_THREADS = 16384,
    MAX_SITES = 1 << 17,
    MAX_SUMS = 1 << 19,
    MAX_GENERATIONS = 64,
    MAX_TRAILS = 4096,
    /* Of one look at the threads, so that a thousand of them cost no million pairs. */
    MAX_WAITERS = 8,
    MAX_WAITED_FOR = 64,
};

#define UNKNOWN UINT32_MAX
#define LEAST_UNSEEN_SHARE 0.1
#define BRIEF_WAIT_SECONDS 0.001

struct read_stack {
    uint32_t site; /* plus one; 0 until it is read */
    uint32_t flags;
};

/* One segment on its way in. */
struct intake {
    struct observations *into;
    struct site_reader reader;
    uint32_t *threads; /* by the segment's ids, or UNKNOWN */
    struct read_stack *stacks;
    double period_s;
    int64_t look_ns;
    struct cell look[MAX_WAITED_FOR]; /* the threads that wait in the user's code at that time */
    size_t look_count;
};

void observations_init(struct observations *observations)
{
    *observations = (struct observations){ .segments_per_interval = 1 };
    places_init(&observations->places);
}

void observations_free(struct observations *observations)
{
    places_free(&observations->places);
    intern_free(&observations->sites);
    gaps_free(&observations->gaps);
    intern_free(&observations->thread_keys);
    sums_free(&observations->times);
    sums_free(&observations->readings);
    sums_free(&observations->overlaps);
    for (size_t i = 0; i < observations->thread_count; i++)
        trail_free(&observations->threads[i].trail);
    free(observations->threads);
    free(observations->cells);
}

static double combine(enum metric metric, double a, double b)
{
    return metric_is_gauge(metric) ? fmax(a, b) : a + b;
}

static void halve_sums(struct sums *sums, bool are_readings)
{
    struct sums halved = { 0 };
    intern_expect(&halved.keys, sums->keys.count);
    for (uint32_t id = 0; id < sums->keys.count; id++) {
        struct sum_key key = sums_key(sums, id);
        key.ids[2] /= 2;
        double *sum = sums_at(&halved, key);
        *sum = are_readings ? combine(key.ids[1], *sum, sums->values[id]) : *sum + sums->values[id];
    }
    sums_free(sums);
    *sums = halved;
}

static void halve_intervals(struct observations *observations)
{
    struct interval *intervals = observations->intervals;
    for (uint32_t i = 0; i < observations->interval_count; i++) {
        if (i % 2 == 0) {
            intervals[i / 2] = intervals[i];
        } else {
            intervals[i / 2].end_ns = intervals[i].end_ns;
            intervals[i / 2].seconds += intervals[i].seconds;
        }
    }
    observations->interval_count /= 2;
    observations->segments_in_last = observations->segments_per_interval *= 2;
    halve_sums(&observations->times, false);
    halve_sums(&observations->readings, true);
}

static bool is_crowded(const struct sums *sums)
{
    return sums->keys.count >= MAX_SUMS;
}

static void extend_intervals(struct observations *observations, const struct segment_info *info)
{
    uint32_t count = observations->interval_count;
    if (count == 0 || observations->segments_in_last == observations->segments_per_interval) {
        bool lacks_room = is_crowded(&observations->times) || is_crowded(&observations->readings);
        if (count == OBSERVATIONS_MAX_INTERVALS || (lacks_room && count % 2 == 0))
            halve_intervals(observations);
        observations->intervals[observations->interval_count++] =
            (struct interval){ info->start_ns };
        observations->segments_in_last = 0;
    }
    struct interval *last = &observations->intervals[observations->interval_count - 1];
    double seconds = (double)(info->end_ns - info->start_ns) / SECOND_NS;
    last->end_ns = info->end_ns;
    last->seconds += seconds;
    observations->seconds += seconds;
    observations->segments_in_last++;
    observations->segment_count++;
}

/* A thread goes by its latest names, since it may get them, or its rank, after it starts. */
static uint32_t add_thread(struct intake *intake, const struct thread *thread)
{
    struct observations *into = intake->into;
    const uint32_t key[] = { thread->pid, thread->tid };
    uint32_t id = 0;
    if (!intern_find(&into->thread_keys, key, sizeof key, &id)) {
        if (into->thread_count == MAX_THREADS)
            return UNKNOWN;
        id = intern_add(&into->thread_keys, key, sizeof key);
        into->threads = array_reserve(into->threads, &into->thread_capacity, ++into->thread_count,
                                      sizeof *into->threads);
        into->threads[id] = (struct observed_thread){ thread->pid, thread->tid };
    }
    struct observed_thread *known = &into->threads[id];
    known->parent_pid = known->parent_pid ?: thread->parent_pid;
    known->process_name = site_reader_text(&intake->reader, thread->process_name);
    known->rank = site_reader_text(&intake->reader, thread->rank) ?: known->rank;
    if (thread->runtime_name || !known->has_runtime_name)
        known->name =
            site_reader_text(&intake->reader, thread->runtime_name ?: thread->thread_name);
    known->has_runtime_name |= thread->runtime_name != 0;
    return id;
}

/* Past twice the usual size, only the sums that exist go on. */
static double *sum_within_limit(struct sums *sums, struct sum_key key)
{
    return sums->keys.count < 2 * MAX_SUMS || !isnan(sums_find(sums, key)) ? sums_at(sums, key)
                                                                           : NULL;
}

static void add_reading(struct intake *intake, const struct reading *reading)
{
    struct observations *into = intake->into;
    bool is_container = reading->thread == WHOLE_CONTAINER;
    uint32_t thread = is_container ? WHOLE_CONTAINER : intake->threads[reading->thread];
    if (!is_container && thread == UNKNOWN)
        return;
    double *sum = sum_within_limit(
        &into->readings, (struct sum_key){ { thread, reading->metric, into->interval_count - 1 } });
    if (!sum)
        return;
    *sum = combine(reading->metric, *sum, (double)reading->value);
    if (!is_container && reading->metric == METRIC_ALIVE_NS)
        into->threads[thread].accounted_in = into->segment_count;
    if (!is_container && reading->metric == METRIC_RUNNING_NS && reading->value > 0)
        into->threads[thread].ran_in = into->segment_count;
}

static uint32_t site_of(struct intake *intake, const struct sample *sample)
{
    struct read_stack *stack = &intake->stacks[sample->stack];
    if (!stack->site || stack->flags != sample->flags) {
        uint32_t leaf;
        struct site site = site_read(&intake->reader, sample, &leaf);
        gaps_mend(&intake->into->gaps, &intake->into->places, leaf, &site);
        struct intern *sites = &intake->into->sites;
        uint32_t id = 0;
        if (!intern_find(sites, &site, sizeof site, &id)) {
            if (sites->count >= MAX_SITES)
                site.path = site.callee = 0;
            id = intern_add(sites, &site, sizeof site);
        }
        *stack = (struct read_stack){ id + 1, sample->flags };
    }
    return stack->site - 1;
}

static bool waits_for_thread(const struct site *site)
{
    return site->state == STATE_LOCK || site->state == STATE_QUEUE || site->state == STATE_RESULT;
}

static void add_overlap(struct observations *into, struct sum_key key, double seconds)
{
    double *sum = sum_within_limit(&into->overlaps, key);
    if (sum)
        *sum += seconds;
}

static void close_look(struct intake *intake)
{
    struct observations *into = intake->into;
    const struct cell *look = intake->look, *end = look + TAKE_VALUE(intake->look_count, 0);
    size_t waiters = 0;
    for (const struct cell *waiter = look; waiter < end && waiters < MAX_WAITERS; waiter++) {
        const struct observed_thread *thread = &into->threads[waiter->thread];
        if (!waits_for_thread(observations_site(into, waiter->site)) ||
            (thread->tid != thread->pid && thread->ran_in != into->segment_count))
            continue;
        waiters++;
        for (const struct cell *other = look; other < end; other++) {
            struct sum_key key = { { waiter->thread, other->thread,
                                     other == waiter ? ANY_SITE : other->site } };
            if (into->threads[other->thread].pid == thread->pid)
                add_overlap(into, key, waiter->seconds);
        }
    }
}

static void note_wait(struct intake *intake, struct cell cell, int64_t time_ns)
{
    if (TAKE_VALUE(intake->look_ns, time_ns) != time_ns)
        close_look(intake);
    if (observations_site(intake->into, cell.site)->flags & SITE_PYTHON &&
        intake->look_count < MAX_WAITED_FOR)
        intake->look[intake->look_count++] = cell;
}

static void extend_trail(struct observations *into, struct cell cell, const struct sample *sample)
{
    struct observed_thread *thread = &into->threads[cell.thread];
    const struct site *site = observations_site(into, cell.site);
    if (thread->trail.samples == 0) {
        bool may_be_loop = thread->tid == thread->pid || (site->collective && site->path);
        if (!may_be_loop || into->trail_count == MAX_TRAILS)
            return;
        into->trail_count++;
    }
    trail_add(&thread->trail, (struct footprint){ sample->time_ns, cell.site, sample->weight,
                                                  site_awaits_ranks(site) });
}

static bool is_bare_wait(const struct profile *segment, const struct sample *sample)
{
    size_t depth;
    const uint32_t *stack = profile_stack(segment, sample->stack, &depth);
    return depth == 0 ||
           (depth == 1 &&
            text_equal(profile_string(segment, profile_frame(segment, stack[0])->name),
                       "[waiting]"));
}

static void add_sample(struct intake *intake, const struct sample *sample)
{
    struct observations *into = intake->into;
    bool is_waiting = sample->flags & SAMPLE_WAITING;
    if (intake->threads[sample->thread] == UNKNOWN || sample->weight == 0)
        return;
    struct cell cell = { intake->threads[sample->thread], site_of(intake, sample),
                         into->interval_count - 1, sample->weight * intake->period_s };
    struct observed_thread *thread = &into->threads[cell.thread];
    bool is_accounted = thread->accounted_in == into->segment_count;
    /* A thread that woke while it was read has no stack. The account gives its time to the rest. */
    if (is_waiting && is_accounted && is_bare_wait(intake->reader.segment, sample))
        return;
    double *sum = sum_within_limit(&into->times,
                                   (struct sum_key){ { cell.thread, cell.site, cell.interval } });
    if (!sum)
        return;
    *sum += cell.seconds;
    if (sample->time_ns > thread->last_ns)
        thread->last_ns = sample->time_ns;
    if (observations_site(into, cell.site)->path && sample->time_ns >= thread->last_own_ns) {
        thread->last_own_ns = sample->time_ns;
        thread->last_own_site = cell.site;
    }
    extend_trail(into, cell, sample);
    if (is_accounted) {
        thread->accounted_s[is_waiting] += cell.seconds;
        thread->accounted_waits += is_waiting;
    }
    if (is_waiting)
        note_wait(intake, cell, sample->time_ns);
    else
        thread->ran_in = into->segment_count;
}

void observations_add(struct observations *observations, const struct profile *segment,
                      const struct segment_info *info)
{
    if (!info->start_ns || info->end_ns < info->start_ns)
        return;
    extend_intervals(observations, info);
    AUTO_FREE uint32_t *threads = xcalloc(profile_thread_count(segment) + 1, sizeof *threads);
    AUTO_FREE struct read_stack *stacks = xcalloc(profile_stack_count(segment) + 1, sizeof *stacks);
    struct intake intake = { observations, site_reader_new(&observations->places, segment), threads,
                             stacks, (double)info->period / SECOND_NS };
    for (uint32_t id = 0; id < profile_thread_count(segment); id++)
        threads[id] = add_thread(&intake, profile_thread(segment, id));
    for (size_t i = 0; i < profile_reading_count(segment); i++)
        add_reading(&intake, profile_reading(segment, i));
    if (info->weight != WEIGHT_BYTES && info->period > 0) {
        observations->sees_waits |=
            info->weight == WEIGHT_THREAD_TIME || profile_wait_count(segment) > 0;
        for (size_t i = 0; i < profile_sample_count(segment); i++)
            add_sample(&intake, profile_sample(segment, i));
        for (size_t i = 0; i < profile_wait_count(segment); i++)
            add_sample(&intake, profile_wait(segment, i));
        close_look(&intake);
        for (uint32_t id = 0; id < profile_thread_count(segment); id++)
            if (threads[id] != UNKNOWN)
                trail_close_segment(&observations->threads[threads[id]].trail, info->start_ns,
                                    info->end_ns, info->period);
    }
    site_reader_free(&intake.reader);
}

static double total_seconds(const struct observations *observations, uint32_t thread,
                            enum metric metric)
{
    return fmax(observations_total(observations, thread, metric), 0) / SECOND_NS;
}

/* Time that a virtual machine's host took looks like sleep in the account. So the waits are scaled
 * only as far as the chance of sampling explains. */
static double scale_of_waits(const struct observed_thread *thread, double asleep_s)
{
    double by_chance = 3 / sqrt(thread->accounted_waits);
    return fmin(fmax(asleep_s / thread->accounted_s[true], fmax(1 - by_chance, 0.1)),
                1 + by_chance);
}

static bool is_in_set(const struct intern *set, uint32_t member)
{
    uint32_t ignored;
    return intern_find(set, &member, sizeof member, &ignored);
}

/* A wait of a fraction of a millisecond is mostly over before its stack is read. So the sleep that
 * no sample shows goes to the waits in calls that are seen on a CPU too, as frequent ones are. */
static void place_brief_waits(struct observations *observations, uint32_t id, double unseen_s)
{
    const struct observed_thread *thread = &observations->threads[id];
    struct cell *cells = observations->cells + thread->first_cell,
                *end = cells + thread->cell_count;
    if (unseen_s < LEAST_UNSEEN_SHARE * thread->alive_s ||
        !(unseen_s < BRIEF_WAIT_SECONDS * observations_total(observations, id, METRIC_TIME_SLICES)))
        return;
    AUTO_INTERN struct intern callers = { 0 };
    for (const struct cell *cell = cells; cell < end; cell++) {
        const struct site *site = observations_site(observations, cell->site);
        if (!(site->flags & SITE_WAITING) && site->state != STATE_RUNNING)
            intern_add(&callers, &site->path, sizeof site->path);
    }
    double frequent_s = 0, all_s = 0;
    for (const struct cell *cell = cells; cell < end; cell++) {
        const struct site *site = observations_site(observations, cell->site);
        double seconds = site->flags & SITE_WAITING ? cell->seconds : 0;
        all_s += seconds;
        frequent_s += is_in_set(&callers, site->path) ? seconds : 0;
    }
    for (struct cell *cell = cells; cell < end && all_s > 0; cell++) {
        const struct site *site = observations_site(observations, cell->site);
        if (site->flags & SITE_WAITING && (frequent_s == 0 || is_in_set(&callers, site->path)))
            cell->seconds *= 1 + unseen_s / (frequent_s > 0 ? frequent_s : all_s);
    }
}

static void settle_thread(struct observations *observations, uint32_t id)
{
    struct observed_thread *thread = &observations->threads[id];
    struct cell *cells = observations->cells + thread->first_cell;
    double scales[] = { 1, 1 }, sampled_s[] = { 0, 0 };
    bool has_account = thread->accounted_in > 0;
    if (has_account) {
        thread->alive_s = total_seconds(observations, id, METRIC_ALIVE_NS);
        thread->running_s = total_seconds(observations, id, METRIC_RUNNING_NS);
        thread->run_queue_s = total_seconds(observations, id, METRIC_RUN_QUEUE_NS);
        double awake_s = thread->running_s + thread->run_queue_s;
        if (thread->accounted_s[false] > 0)
            scales[false] = awake_s / thread->accounted_s[false];
        if (thread->accounted_s[true] > 0)
            scales[true] = scale_of_waits(thread, thread->alive_s - awake_s);
        observations->sees_waits = true;
    }
    for (size_t i = 0; i < thread->cell_count; i++) {
        bool is_waiting = observations_site(observations, cells[i].site)->flags & SITE_WAITING;
        sampled_s[is_waiting] += cells[i].seconds *= scales[is_waiting];
    }
    if (has_account)
        place_brief_waits(observations, id,
                          thread->alive_s - thread->running_s - thread->run_queue_s -
                              sampled_s[true]);
    else
        thread->running_s = sampled_s[false];
    if (!has_account && !observations->sees_waits && thread->cell_count > 0)
        for (uint32_t i = cells[0].interval; i <= cells[thread->cell_count - 1].interval; i++)
            thread->alive_s += observations->intervals[i].seconds;
    thread->alive_s = fmax(thread->alive_s, sampled_s[false] + sampled_s[true]);
}

void observations_finish(struct observations *observations)
{
    const struct sums *times = &observations->times;
    size_t count = observations->cell_count = times->keys.count;
    struct cell *cells = observations->cells = xcalloc(count + 1, sizeof *cells);
    for (uint32_t id = 0; id < count; id++) {
        struct sum_key key = sums_key(times, id);
        cells[id] = (struct cell){ key.ids[0], key.ids[1], key.ids[2], times->values[id] };
    }
    sums_free(&observations->times);
    sort_by_id(cells, count, sizeof *cells, offsetof(struct cell, site));
    sort_by_id(cells, count, sizeof *cells, offsetof(struct cell, interval));
    sort_by_id(cells, count, sizeof *cells, offsetof(struct cell, thread));
    for (size_t i = count; i-- > 0;) {
        observations->threads[cells[i].thread].first_cell = i;
        observations->threads[cells[i].thread].cell_count++;
    }
    for (uint32_t id = 0; id < observations->thread_count; id++)
        settle_thread(observations, id);
}

const struct site *observations_site(const struct observations *observations, uint32_t site)
{
    return intern_key(&observations->sites, site, NULL);
}

long observations_main_thread(const struct observations *observations, uint32_t pid)
{
    const uint32_t key[] = { pid, pid };
    uint32_t id = 0;
    return intern_find(&observations->thread_keys, key, sizeof key, &id) ? (long)id : -1;
}

bool observations_descends(const struct observations *observations, uint32_t pid, uint32_t ancestor)
{
    for (int generation = 0; generation < MAX_GENERATIONS; generation++) {
        long thread = observations_main_thread(observations, pid);
        if (thread < 0)
            return false;
        pid = observations->threads[thread].parent_pid;
        if (pid == ancestor)
            return true;
    }
    return false;
}

double observations_reading(const struct observations *observations, uint32_t thread,
                            enum metric metric, uint32_t interval)
{
    return sums_find(&observations->readings, (struct sum_key){ { thread, metric, interval } });
}

double observations_total(const struct observations *observations, uint32_t thread,
                          enum metric metric)
{
    double total = NAN;
    for (uint32_t i = 0; i < observations->interval_count; i++) {
        double value = observations_reading(observations, thread, metric, i);
        if (!isnan(value))
            total = isnan(total) ? value : combine(metric, total, value);
    }
    return total;
}

double observations_overlap(const struct observations *observations, uint32_t waiter,
                            uint32_t other, uint32_t site)
{
    return fmax(sums_find(&observations->overlaps, (struct sum_key){ { waiter, other, site } }), 0);
}
