/* CpuThrottled, TooManyThreads and CpuContention: the loop is ready to run, and gets no CPU. */
#include "causes/rules.h"
#include "causes/throttling.h"

#include <math.h>

#define LEAST_THROTTLED_SHARE 0.15
#define LEAST_CONTENDED_SHARE 0.25
/* A job's workers always take some of its own CPUs. */
#define LEAST_SELF_CONTENDED_SHARE 0.4
#define FULL_CPUS 0.8
#define LEAST_POOL_WORK 0.01

struct demand {
    double cpus, limit; /* NAN if unknown, or if there is none */
    double used;        /* in cores, by the whole job */
    double delayed;     /* the part of the other threads' work that is a wait for a CPU */
    size_t computing_threads;
    long busiest_other; /* thread */
};

static double of_container(const struct inquiry *inquiry, enum metric metric)
{
    return observations_total(inquiry->of, WHOLE_CONTAINER, metric);
}

static struct demand measure_demand(const struct inquiry *inquiry)
{
    const struct observations *of = inquiry->of;
    struct demand demand = { of_container(inquiry, METRIC_ALLOWED_CPUS), throttling_limit(of),
                             .busiest_other = -1 };
    double awake_s = 0, run_queue_s = 0;
    for (uint32_t id = 0; id < of->thread_count; id++) {
        const struct observed_thread *thread = &of->threads[id];
        demand.used += thread->running_s / of->seconds;
        if (loop_has_thread(&inquiry->loop, id)) {
            demand.computing_threads++;
            continue;
        }
        awake_s += thread->running_s + thread->run_queue_s;
        run_queue_s += thread->run_queue_s;
        demand.computing_threads +=
            thread_seconds(of, id,
                           FILTER(.activities = PLAIN_ACTIVITIES, .with = SITE_COMPUTING,
                                  .without = SITE_WAITING | SITE_PYTHON)) >=
                LEAST_POOL_WORK * of->seconds &&
            thread->alive_s > of->seconds / 4;
        if (demand.busiest_other < 0 ||
            thread->running_s > of->threads[demand.busiest_other].running_s)
            demand.busiest_other = id;
    }
    demand.delayed = awake_s > 0 ? run_queue_s / awake_s : 0;
    return demand;
}

static void take_out_delay(struct loop *loop)
{
    for (size_t i = 0; i < loop->time.count; i++) {
        struct cell *cell = &loop->time.cells[i];
        const struct observed_thread *thread = &loop->of->threads[cell->thread];
        if (!(observations_site(loop->of, cell->site)->flags & SITE_WAITING) &&
            thread->run_queue_s > 0)
            cell->seconds *= thread->running_s / (thread->running_s + thread->run_queue_s);
    }
}

static bool has_too_many_threads(const struct demand *demand)
{
    double threads = (double)demand->computing_threads;
    return threads > 1.5 * demand->cpus || threads >= 4 * ceil(demand->limit);
}

static void add_too_many_threads(struct inquiry *inquiry, const struct demand *demand, double share,
                                 const char *subject)
{
    double cores = fmin(demand->cpus, ceil(demand->limit));
    AUTO_FREE char *remedy = xasprintf("Set OMP_NUM_THREADS, or call torch.set_num_threads, so "
                                       "that all ranks and workers together have at most %.0f.",
                                       cores);
    cause_add(inquiry->causes, "TooManyThreads", share, NULL, remedy,
              "%zu threads compute on %.0f core%s. %s waits for a CPU, or for threads that have "
              "none, %.0f%% of the time.",
              demand->computing_threads, cores, cores == 1 ? "" : "s", subject, 100 * share);
}

static void add_throttling(struct inquiry *inquiry, const struct demand *demand,
                           struct throttling throttling, double share, const char *subject)
{
    AUTO_FREE char *evidence =
        throttling.share > 0
            ? xasprintf("The container was throttled in %.0f%% of periods", 100 * throttling.share)
            : xasprintf("The job uses %.2f cores", demand->used);
    cause_add(inquiry->causes, "CpuThrottled", share, NULL,
              "Raise the container's CPU limit, or remove it.",
              "%s is held back by the CPU limit of %g core%s %.0f%% of the time. %s.", subject,
              throttling.cores, throttling.cores == 1 ? "" : "s", 100 * share, evidence);
}

static void add_contention(struct inquiry *inquiry, const struct demand *demand, double share,
                           const char *subject)
{
    if (!(demand->used >= FULL_CPUS * demand->cpus) || demand->busiest_other < 0) {
        cause_add(inquiry->causes, "CpuContention", share, NULL,
                  "Raise the container's CPU request, or move it to a node that is less busy.",
                  "%s waits for a CPU %.0f%% of the time. The job gets %.1f cores, and other work "
                  "on the node takes the rest.",
                  subject, 100 * share, demand->used);
        return;
    }
    const struct observations *of = inquiry->of;
    AUTO_FREE char *other = thread_title(of, (uint32_t)demand->busiest_other,
                                         of->threads[inquiry->loop.threads[0]].pid);
    cause_add(inquiry->causes, "CpuContention", share, NULL,
              "Give the job more CPUs, or run less beside the loop.",
              "%s waits for a CPU %.0f%% of the time. The job itself fills its %.0f core%s, and "
              "the busiest of its other parts is %s.",
              subject, 100 * share, demand->cpus, demand->cpus == 1 ? "" : "s", other);
}

void judge_cpu(struct inquiry *inquiry)
{
    struct loop *loop = &inquiry->loop;
    if (loop->count == 0 || loop->seconds < 1)
        return;
    struct demand demand = measure_demand(inquiry);
    double run_queue_s = 0;
    for (size_t i = 0; i < loop->count; i++)
        run_queue_s += inquiry->of->threads[loop->threads[i]].run_queue_s;
    double pool_s =
        selection_seconds(&loop->time, FILTER(.activities = PLAIN_ACTIVITIES,
                                              .states = BIT(STATE_POOL), .with = SITE_WAITING));
    double loader_s = selection_seconds(
        &loop->time, FILTER(.activities = LOADER_ACTIVITIES, .with = SITE_WAITING));
    double own = fmin(run_queue_s / loop->seconds, 1);
    double share = fmin(own + pool_s * demand.delayed / loop->seconds, 1);
    double with_workers = fmin(share + loader_s * demand.delayed / loop->seconds, 1);
    struct throttling throttling = throttling_find(inquiry->of);
    bool is_throttled = throttling.cores > 0 && with_workers >= LEAST_THROTTLED_SHARE;
    bool fills_cpus = demand.used >= FULL_CPUS * demand.cpus;

    AUTO_FREE char *subject = loop_subject(loop);
    size_t before = json_array_size(inquiry->causes);
    if (has_too_many_threads(&demand) && share >= LEAST_CONTENDED_SHARE)
        add_too_many_threads(inquiry, &demand, is_throttled ? with_workers : share, subject);
    if (is_throttled)
        add_throttling(inquiry, &demand, throttling, with_workers, subject);
    if (json_array_size(inquiry->causes) == before &&
        (fills_cpus ? own >= LEAST_SELF_CONTENDED_SHARE : share >= LEAST_CONTENDED_SHARE))
        add_contention(inquiry, &demand, share, subject);
    if (json_array_size(inquiry->causes) > before)
        take_out_delay(loop);
}
