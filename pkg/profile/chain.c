#include "profile/chain.h"

#include <string.h>

#define TIME_UNIT_NS 100000
#define MEMORY_UNIT_BYTES 1024

uint64_t *chain_memo_at(struct chain_memo *memo, size_t index)
{
    size_t had = memo->capacity;
    if (index >= had) {
        memo->values =
            array_reserve(memo->values, &memo->capacity, index + 1, sizeof *memo->values);
        memset(memo->values + had, 0, (memo->capacity - had) * sizeof *memo->values);
    }
    return &memo->values[index];
}

void chain_memo_free(struct chain_memo *memo)
{
    free(memo->values);
    *memo = (struct chain_memo){ 0 };
}

void chain_free(struct chain *chain)
{
    profile_free(chain->tables);
    intern_free(&chain->nodes);
    intern_free(&chain->stacks);
    intern_free(&chain->series);
    chain_memo_free(&chain->callees);
    chain_memo_free(&chain->last_stacks[0]);
    chain_memo_free(&chain->last_stacks[1]);
    chain_memo_free(&chain->last_values);
}

void chain_reset(struct chain *chain)
{
    chain_free(chain);
    *chain = (struct chain){ profile_new() };
    chain_add_node(chain, UINT32_MAX, UINT32_MAX);
}

size_t chain_memory(const struct chain *chain)
{
    return profile_memory(chain->tables) + intern_memory(&chain->nodes) +
           intern_memory(&chain->stacks) + intern_memory(&chain->series);
}

uint32_t chain_add_node(struct chain *chain, uint32_t parent, uint32_t frame)
{
    struct chain_node node = { parent, frame };
    return intern_add(&chain->nodes, &node, sizeof node);
}

const struct chain_node *chain_node(const struct chain *chain, uint32_t id)
{
    return intern_key(&chain->nodes, id, NULL);
}

uint64_t *chain_callee(struct chain *chain, uint32_t node)
{
    return chain_memo_at(&chain->callees, node ? chain_node(chain, node)->frame + 1 : 0);
}

uint64_t chain_unit(uint32_t metric)
{
    switch (metric) {
    case METRIC_ALIVE_NS:
    case METRIC_RUNNING_NS:
    case METRIC_RUN_QUEUE_NS:
    case METRIC_CPU_NS:
    case METRIC_THROTTLED_NS:
    case METRIC_CPU_PRESSURE_NS:
    case METRIC_MEMORY_PRESSURE_NS:
    case METRIC_IO_PRESSURE_NS:
    case METRIC_TARGET_CPU_NS:
    case METRIC_TARGET_SYSTEM_NS:
    case METRIC_UNSAMPLED_CHILDREN_NS:
    case METRIC_NODE_STOLEN_NS:
        return TIME_UNIT_NS;
    case METRIC_MEMORY_BYTES:
    case METRIC_ANONYMOUS_BYTES:
        return MEMORY_UNIT_BYTES;
    default:
        return 1;
    }
}

uint64_t *chain_baseline(struct chain *chain, uint32_t series, uint32_t metric)
{
    /* All threads are read at about the same times. */
    if (metric == METRIC_ALIVE_NS)
        return &chain->last_alive;
    return metric_is_gauge(metric) ? chain_memo_at(&chain->last_values, series) : NULL;
}
