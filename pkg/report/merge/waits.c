#include "report/merge/waits.h"

#include "base/text.h"
#include "causes/causes.h"
#include "diagnose/finding.h"
#include "report/merge/input.h"
#include "report/report.h"

#include <math.h>

enum {
    MAX_GPUS = 128,
    MAX_FUNCTIONS = 1000, /* of one rank */
    MAX_SUMS = 1 << 20,
};

#define SHORTEST_WINDOW_S 1e-3

/* One member, while it is read. */
struct survey {
    struct observations observations;
    struct sums seconds; /* by pid and function, as `struct costs` counts them */
    struct pool *pool;
    struct waits *waits;
    const struct member *member;
    bool is_stretch;
};

static void survey_free(struct survey *survey)
{
    observations_free(&survey->observations);
    sums_free(&survey->seconds);
}

static void add_time(struct survey *survey, struct site_reader *reader, uint32_t pid,
                     uint32_t frame, double seconds)
{
    struct sum_key key = { { pid, site_reader_function(reader, frame) } };
    if (survey->seconds.keys.count < MAX_SUMS || !isnan(sums_find(&survey->seconds, key)))
        *sums_at(&survey->seconds, key) += seconds;
}

/* The idle threads of libraries are left out: some, such as the store's server, only rank 0 has. */
static void survey_segment(void *context, const struct profile *segment, double period_s)
{
    struct survey *survey = context;
    AUTO(site_reader_free)
    struct site_reader reader = site_reader_new(&survey->observations.places, segment);
    for (size_t i = 0; i < profile_sample_count(segment); i++) {
        const struct sample *sample = profile_sample(segment, i);
        const struct thread *thread = profile_thread(segment, sample->thread);
        size_t depth, python = 0;
        const uint32_t *stack = profile_stack(segment, sample->stack, &depth);
        while (python < depth && profile_frame(segment, stack[python])->kind != FRAME_PYTHON)
            python++;
        if (sample->flags & SAMPLE_WAITING && python == depth && thread->tid != thread->pid &&
            !text_after(profile_string(segment, thread->thread_name), "pt_autograd"))
            continue;
        if (python > 0)
            add_time(survey, &reader, thread->pid, stack[0], sample->weight * period_s);
        if (python < depth)
            add_time(survey, &reader, thread->pid, stack[python], sample->weight * period_s);
    }
}

static struct function_shares *functions_of(struct waits *waits, const struct rank *rank)
{
    waits->functions = array_reserve(waits->functions, &waits->function_capacity, rank->id + 1,
                                     sizeof *waits->functions);
    while (waits->function_count <= rank->id)
        waits->functions[waits->function_count++] = (struct function_shares){ 0 };
    return &waits->functions[rank->id];
}

/* With those of the processes that work for it. The slightest are left out. */
static void keep_functions(const struct survey *survey, const struct observations *of,
                           size_t first_rank, double window_s)
{
    struct waits *waits = survey->waits;
    struct ranks *ranks = &waits->ranks;
    AUTO_FREE double *totals = xcalloc(ranks->count - first_rank + 1, sizeof *totals);
    AUTO(sums_free) struct sums by_rank = { 0 };
    AUTO(sums_free) struct sums owners = { 0 };
    for (uint32_t id = 0; id < survey->seconds.keys.count; id++) {
        struct sum_key key = sums_key(&survey->seconds, id);
        double *owner = sums_at(&owners, (struct sum_key){ { key.ids[0] } }); /* plus one, or -1 */
        if (*owner == 0) {
            const struct rank *rank = ranks_owner(ranks, first_rank, of, key.ids[0]);
            *owner = rank ? (double)(rank->id - first_rank + 1) : -1;
        }
        if (*owner < 0)
            continue;
        key.ids[0] = (uint32_t)*owner - 1;
        *sums_at(&by_rank, key) += survey->seconds.values[id];
        totals[key.ids[0]] += survey->seconds.values[id];
    }
    for (uint32_t id = 0; id < by_rank.keys.count; id++) {
        struct sum_key key = sums_key(&by_rank, id);
        if (by_rank.values[id] < totals[key.ids[0]] / MAX_FUNCTIONS)
            continue;
        struct function_shares *kept = functions_of(waits, &ranks->list[first_rank + key.ids[0]]);
        kept->list =
            array_reserve(kept->list, &kept->capacity, kept->count + 1, sizeof *kept->list);
        kept->list[kept->count++] =
            (struct function_share){ ranks_adopt_function(ranks, &survey->observations.places,
                                                          key.ids[1]),
                                     (float)(by_rank.values[id] / window_s) };
    }
}

static void waits_init(struct waits *waits, size_t member_count)
{
    *waits = (struct waits){ .own_causes = json_array() };
    ranks_init(&waits->ranks);
    for (size_t i = 0; i < member_count; i++)
        json_array_append_new(waits->own_causes, json_null());
}

static void add_ranks(struct waits *waits, const struct observations *of, struct rank_source source,
                      const json_t *exit)
{
    waits->sees_waits |= of->sees_waits;
    if (of->thread_count == 0) {
        ranks_append(&waits->ranks, source);
        return;
    }
    ranks_add(&waits->ranks, of, source, exit);
    json_t *own = causes_find(of, exit);
    json_object_del(json_at(own, "loop"), "threads");
    json_array_set_new(waits->own_causes, source.index, own);
}

static void judge_member(struct survey *survey, const struct observations *of, double window_s)
{
    struct ranks *ranks = &survey->waits->ranks;
    if (window_s < SHORTEST_WINDOW_S || of->seconds < SHORTEST_WINDOW_S)
        return;
    size_t first_rank = ranks->count;
    add_ranks(survey->waits, of, member_source(survey->pool->job, survey->member),
              survey->member->exit);
    if (of->thread_count == 0)
        return;
    keep_functions(survey, of, first_rank, window_s);
    for (size_t i = first_rank; i < ranks->count; i++)
        pool_add_lane(survey->pool, survey->member, &survey->observations, ranks->list[i].pid,
                      ranks->list[i].tid);
}

static void survey_stretch(void *context, const struct recording *own)
{
    struct survey *survey = context;
    struct waits *waits = survey->waits;
    const struct job *job = survey->pool->job;
    size_t first_rank = waits->ranks.count;
    survey->is_stretch = true;
    if (!waits->before) {
        waits_init(waits->before = xcalloc(1, sizeof *waits->before), job->member_count);
        waits->suspects.spec = own->stretch;
    }
    judge_member(survey, &own->parts->judged, own->parts->judged.seconds);
    suspects_add(&waits->suspects, &waits->ranks, first_rank, own->parts, survey->member->exit,
                 own->has_last_segment);
    if (own->parts->before.seconds >= SHORTEST_WINDOW_S)
        add_ranks(waits->before, &own->parts->before, member_source(job, survey->member), NULL);
}

static void measure_samples(struct pool *pool, struct waits *waits, struct member *member)
{
    AUTO(survey_free) struct survey survey = { .pool = pool, .waits = waits, .member = member };
    observations_init(&survey.observations);
    struct segment_reader reader = { survey_segment, &survey, &survey.observations,
                                     survey_stretch };
    double window_s = 0;
    if (pool_add(pool, member, reader, &window_s) && !survey.is_stretch)
        judge_member(&survey, &survey.observations, window_s);
}

static void measure_gpus(struct pool *pool, struct waits *waits, struct member *member)
{
    json_auto_t *summary = NULL;
    AUTO(costs_free) struct costs kernels = { 0 };
    struct error why;
    if (input_json(member->folder, REPORT_SUMMARY, &summary, &why) < 0) {
        member_leave_out(member, "%s", why.message);
        return;
    }
    const json_t *gpus = json_at(summary, "gpus");
    double window_s = input_number(json_at(summary, "tracedSeconds"), 1e9);
    if (json_array_size(gpus) == 0 || window_s < SHORTEST_WINDOW_S)
        return;
    /* A capture of copies or whole graphs has no list of kernels. */
    if (costs_add_kernels(&kernels, BASELINE, member->folder, 1, &why) < 0 &&
        why.kind != ERROR_NOT_FOUND) {
        member_leave_out(member, "%s", why.message);
        return;
    }
    costs_add_all(&waits->kernels, &kernels, BASELINE, 1 / window_s);
    for (size_t i = 0; i < json_array_size(gpus) && i < MAX_GPUS; i++) {
        const json_t *gpu = json_array_get(gpus, i);
        struct rank *rank = ranks_append(&waits->ranks, member_source(pool->job, member));
        if (!rank)
            return;
        rank->gpu = json_array_size(gpus) > 1 ? json_integer_at(gpu, "gpu") : -1;
        rank->share = input_number(json_at(gpu, "communicationPercent"), 100) / 100;
        rank->window_s = window_s;
        waits->ranks.is_distributed |= rank->share > 0;
    }
}

void waits_measure(struct pool *pool, struct waits *waits)
{
    waits_init(waits, pool->job->member_count);
    for (size_t i = 0; i < pool->job->member_count; i++)
        if (pool->job->members[i].folder)
            (pool->of_gpus ? measure_gpus : measure_samples)(pool, waits, &pool->job->members[i]);
    ranks_settle(&waits->ranks);
    if (waits->before)
        ranks_settle(&waits->before->ranks);
    if (waits->ranks.is_cut)
        findings_add(pool->recording.findings, "DetailReduced",
                     "Only the first %d ranks are compared.", RANKS_MAX);
}

/* Kernels are known by pod, so there the rank's side is the mean of its pod's GPUs. */
static void compare_kernels(const struct pool *pool, const struct waits *waits,
                            const struct rank *rank, struct costs *costs)
{
    size_t own = 0, all = waits->ranks.count;
    for (size_t i = 0; i < all; i++)
        own += waits->ranks.list[i].source.index == rank->source.index;
    if (own == all)
        return;
    struct error ignored; /* it was read a moment ago */
    costs_add_all(costs, &waits->kernels, BASELINE, 1);
    costs_add_kernels(costs, SUBJECT, pool->job->members[rank->source.index].folder,
                      1 / rank->window_s, &ignored);
    for (size_t i = 0; i < costs->keys.count; i++) {
        double *time = costs->rows[i].time;
        time[BASELINE] = fmax(time[BASELINE] - time[SUBJECT], 0) / (double)(all - own);
        time[SUBJECT] /= (double)own;
    }
}

void waits_compare(const struct pool *pool, const struct waits *waits, const struct rank *rank,
                   struct costs *costs)
{
    if (pool->of_gpus) {
        compare_kernels(pool, waits, rank, costs);
        return;
    }
    const struct ranks *ranks = &waits->ranks;
    const struct places *places = &ranks->all.places;
    AUTO_FREE struct cost *rows = xcalloc(places->function_keys.count, sizeof *rows);
    for (const struct rank *one = ranks->list; one < ranks->list + ranks->count; one++) {
        for (size_t i = 0; one->id < waits->function_count && i < waits->functions[one->id].count;
             i++) {
            struct function_share own = waits->functions[one->id].list[i];
            rows[own.function].time[one == rank ? SUBJECT : BASELINE] +=
                one == rank ? own.share : own.share / (double)(ranks->count - 1);
        }
    }
    for (uint32_t id = 0; id < places->function_keys.count; id++) {
        const struct function_facts *function = &places->functions[id];
        for (enum side side = BASELINE; side <= SUBJECT; side++)
            if (rows[id].time[side] > 0)
                costs_add_function(costs, side, function->kind, places_text(places, function->name),
                                   places_text(places, function->file), rows[id].time[side]);
    }
}

void waits_free(struct waits *waits)
{
    for (size_t i = 0; i < waits->function_count; i++)
        free(waits->functions[i].list);
    free(waits->functions);
    costs_free(&waits->kernels);
    json_decref(waits->own_causes);
    ranks_free(&waits->ranks);
    suspects_free(&waits->suspects);
    if (waits->before)
        waits_free(waits->before);
    free(waits->before);
}
