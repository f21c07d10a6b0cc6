#include "causes/causes.h"

#include "causes/breakdown.h"
#include "causes/rules.h"

static void (*const rules[])(struct inquiry *) = {
    judge_cpu,         judge_crash,        judge_memory_growth, judge_memory_pressure,
    judge_event_loops, judge_data_loading, judge_checkpointing, judge_overhead,
    judge_gil,         judge_handoffs,     judge_own_code,      judge_stops,
    judge_ranks,       judge_hang,
};

static json_t *judge(struct loop loop, const json_t *exit, bool is_of_one_rank)
{
    struct inquiry inquiry = { loop.of, loop, exit, json_array(),
                               .is_of_one_rank = is_of_one_rank };
    json_t *fields =
        json_pack("{so so*}", "causes", inquiry.causes, "loop", breakdown_new(&inquiry.loop));
    for (size_t i = 0; i < ARRAY_LENGTH(rules); i++)
        rules[i](&inquiry);
    causes_drop_repeats(inquiry.causes);
    causes_sort(inquiry.causes);
    loop_free(&inquiry.loop);
    return fields;
}

json_t *causes_find(const struct observations *observations, const json_t *exit)
{
    return judge(loop_find(observations), exit, false);
}

json_t *causes_find_in(struct loop loop, const json_t *exit)
{
    return judge(loop, exit, true);
}

char *causes_verdict(const json_t *summary)
{
    const json_t *first = json_array_get(json_at(summary, "causes"), 0);
    return first ? xasprintf("%s %s", json_text_at(first, "message"), json_text_at(first, "remedy"))
                 : breakdown_sentence(json_at(summary, "loop"));
}
