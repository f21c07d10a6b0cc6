#include "sampler/attach_plan.h"

#include <sys/param.h>

enum {
    LARGEST_RING_BYTES = 4 << 20,
    ALL_RINGS_BYTES = 64 << 20,
    MAX_BUDGET_BYTES = 1 << 30,
    /* The rings may take this part of the budget, and the events as much again. */
    BUDGET_PARTS = 4,
    /* Later threads inherit the events, and each rank and library starts a thread for each CPU. */
    THREADS_PER_CPU = 8,
    SAMPLES_IN_RING = 8,
    /* Rings are small on a node with many CPUs, but there the sampler seldom waits for one. */
    MANY_CPUS = 32,
    SAMPLES_IN_RING_OF_MANY = 4,
};

static uint64_t part_of_budget(const struct attach_facts *facts)
{
    return MIN(facts->memory_limit_bytes ?: MAX_BUDGET_BYTES, MAX_BUDGET_BYTES) / BUDGET_PARTS;
}

size_t attach_plan_sample_bytes(size_t ring_bytes, size_t cpus)
{
    size_t samples = cpus >= MANY_CPUS && ring_bytes == SHARED_RING_BYTES ? SAMPLES_IN_RING_OF_MANY
                                                                          : SAMPLES_IN_RING;
    return MIN(ring_bytes / samples, MAX_RECORD_BYTES);
}

static struct attach_plan plan_for(const struct attach_facts *facts, enum attach_way way,
                                   enum cpu_choice cpus)
{
    uint64_t room = MIN(MIN(facts->locked_limit_bytes, ALL_RINGS_BYTES), part_of_budget(facts));
    size_t size = LARGEST_RING_BYTES;
    while (size > SHARED_RING_BYTES && (size + facts->page_bytes) * facts->cpus[cpus] > room)
        size /= 2;
    return (struct attach_plan){ way, cpus, size, part_of_budget(facts) / EVENT_BYTES };
}

static size_t sample_bytes_on(const struct attach_facts *facts, enum cpu_choice cpus)
{
    return attach_plan_sample_bytes(plan_for(facts, ATTACH_TO_THREADS, cpus).ring_bytes,
                                    facts->cpus[cpus]);
}

static bool fits(const struct attach_facts *facts, size_t threads, enum cpu_choice cpus)
{
    return threads * facts->events_per_cpu * facts->cpus[cpus] <=
           MIN(part_of_budget(facts) / EVENT_BYTES, facts->descriptor_limit);
}

static bool fits_as_it_grows(const struct attach_facts *facts, enum cpu_choice cpus)
{
    return fits(facts, MAX(facts->threads, THREADS_PER_CPU * facts->cpus[cpus]), cpus);
}

struct attach_plan attach_plan_decide(const struct attach_facts *facts)
{
    enum cpu_choice widest =
        sample_bytes_on(facts, CPUS_OF_CPUSET) > sample_bytes_on(facts, CPUS_ONLINE)
            ? CPUS_OF_CPUSET
            : CPUS_ONLINE;
    if (fits_as_it_grows(facts, widest))
        return plan_for(facts, ATTACH_TO_THREADS, widest);
    if (fits_as_it_grows(facts, CPUS_OF_CPUSET))
        return plan_for(facts, ATTACH_TO_THREADS, CPUS_OF_CPUSET);
    if (facts->may_use_cgroup)
        return plan_for(facts, ATTACH_TO_CGROUP, widest);
    if (fits(facts, facts->threads, CPUS_OF_CPUSET))
        return plan_for(facts, ATTACH_TO_THREADS, CPUS_OF_CPUSET);
    return plan_for(facts,
                    fits(facts, facts->threads, CPUS_OF_AFFINITY) ? ATTACH_TO_THREADS
                                                                  : ATTACH_TO_BUSIEST_THREADS,
                    CPUS_OF_AFFINITY);
}
