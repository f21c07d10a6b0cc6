#include "report/merge/pool.h"

#include "base/clock.h"
#include "profile/label.h"
#include "report/report.h"
#include "report/weight.h"

#include <inttypes.h>
#include <string.h>

enum {
    /* A tally's room is shared by paths and threads. With more members, it all goes to paths. */
    MAX_MEMBERS_KEPT_APART = 128,
    MAX_THREAD_NAMES = 1024,
    MAX_PROCESSES = 16384,
    MAX_THREAD_NAME = 64,
};

/* Far above the longest period that can be asked for. */
#define MAX_PERIOD_NS (60 * SECOND_NS)

struct intake {
    struct pool *pool;
    const struct member *member;
    struct segment_reader reader;
    int64_t origin_ns;
    const struct recording *own;
};

static uint32_t number_of(struct intern *table, size_t limit, const char *text)
{
    if (table->count >= limit) {
        uint32_t id = 0;
        return POOL_FIRST_ID + (intern_find(table, text, strlen(text) + 1, &id) ? id : limit);
    }
    return POOL_FIRST_ID + intern_add_text(table, text);
}

static bool keeps_apart(const struct pool *pool)
{
    return pool->job->member_count <= MAX_MEMBERS_KEPT_APART;
}

struct rank_text {
    char text[24];
};

/* A process's own, or else its pod's; "" if neither has one. */
static struct rank_text rank_of(const struct member *member, const char *own)
{
    int64_t rank = rank_parse(own) == NO_RANK ? member->rank : rank_parse(own);
    struct rank_text result = { "" };
    if (rank != NO_RANK)
        snprintf(result.text, sizeof result.text, "%" PRId64, rank);
    return result;
}

static uint32_t process_number(struct pool *pool, const char *name, const char *rank)
{
    AUTO_FREE char *key = xasprintf("%s\n%s", name, rank);
    return number_of(&pool->processes, MAX_PROCESSES, key);
}

static struct thread pooled_thread(const struct intake *intake, struct profile *segment,
                                   struct thread own)
{
    struct pool *pool = intake->pool;
    const struct member *member = intake->member;
    bool apart = keeps_apart(pool);
    struct rank_text rank = { "" };
    if (apart && !pool->by_workload)
        rank = rank_of(member, profile_string(segment, own.rank));
    const char *name = pool->by_workload ? member->workload : apart ? member->pod : "[all pods]";
    AUTO_FREE char *thread_name = label_short(
        apart ? profile_string(segment, own.thread_name) : "[all threads]", MAX_THREAD_NAME);
    AUTO_FREE char *runtime_name =
        label_short(apart ? profile_string(segment, own.runtime_name) : "", MAX_THREAD_NAME);
    AUTO_FREE char *names = xasprintf("%s\n%s", thread_name, runtime_name);
    return (struct thread){
        .pid = process_number(pool, name, rank.text),
        .tid = number_of(&pool->thread_names, MAX_THREAD_NAMES, names),
        .process_name = profile_add_string(segment, name),
        .thread_name = profile_add_string(segment, thread_name),
        .rank = profile_add_string(segment, rank.text),
        .runtime_name = profile_add_string(segment, runtime_name),
    };
}

/* The ids of copies of all the segment's stacks, under a frame that names the workload. */
static uint32_t *root_stacks(struct profile *segment, const char *workload)
{
    AUTO_FREE char *name = xasprintf("[%s]", workload);
    struct frame root = { .kind = FRAME_MARKER, .name = profile_add_string(segment, name) };
    uint32_t root_id = profile_add_frame(segment, &root);
    size_t count = profile_stack_count(segment);
    uint32_t *rooted = xcalloc(count + 1, sizeof *rooted);
    AUTO_FREE uint32_t *frames = xreallocarray(NULL, PROFILE_MAX_DEPTH, sizeof *frames);
    for (uint32_t id = 0; id < count; id++) {
        size_t depth;
        const uint32_t *stack = profile_stack(segment, id, &depth);
        depth -= depth == PROFILE_MAX_DEPTH;
        for (size_t i = 0; i < depth; i++)
            frames[i] = stack[i];
        frames[depth] = root_id;
        rooted[id] = profile_add_stack(segment, frames, depth + 1);
    }
    return rooted;
}

/* The ids of the threads that stand for the segment's in the pool. */
static uint32_t *pool_threads(const struct intake *intake, struct profile *segment)
{
    size_t thread_count = profile_thread_count(segment);
    uint32_t *threads = xcalloc(thread_count + 1, sizeof *threads);
    for (uint32_t id = 0; id < thread_count; id++) {
        struct thread thread = pooled_thread(intake, segment, *profile_thread(segment, id));
        threads[id] = profile_add_thread(segment, &thread);
    }
    return threads;
}

static void relabel(const struct intake *intake, struct profile *segment, const uint32_t *threads)
{
    AUTO_FREE uint32_t *stacks =
        intake->pool->by_workload ? root_stacks(segment, intake->member->workload) : NULL;
    for (size_t i = 0; i < profile_sample_count(segment); i++) {
        struct sample sample = *profile_sample(segment, i);
        sample.thread = threads[sample.thread];
        sample.stack = stacks ? stacks[sample.stack] : sample.stack;
        profile_replace_sample(segment, i, &sample);
    }
}

static int take_segment(void *context, struct profile *segment, const struct segment_info *info,
                        struct error *err)
{
    struct intake *intake = context;
    bool has_samples = profile_sample_count(segment) > 0;
    if ((has_samples && info->period <= 0) || info->period > MAX_PERIOD_NS)
        return error_invalid(err, "its sampling period is %" PRId64 " ns", info->period);
    if (has_samples && (info->weight == WEIGHT_BYTES) != (intake->member->weight == WEIGHT_BYTES))
        return error_invalid(err, "its weights have another unit than its summary says");
    if (intake->reader.observations)
        observations_add(intake->reader.observations, segment, info);
    if (has_samples && intake->reader.read &&
        (!intake->own->parts || time_range_has(stretch_judged(&intake->own->stretch), info)))
        intake->reader.read(intake->reader.context, segment,
                            weight_amount(info->weight, info->period));

    struct recording *recording = &intake->pool->recording;
    intake->origin_ns = intake->origin_ns ?: intake->pool->lanes.origin_ns ?: info->start_ns;
    bool has_waits =
        intake->reader.observations && profile_wait_count(segment) > 0 && info->period > 0;
    if (!has_samples && !has_waits)
        return 0;
    if (!recording->whole.period)
        recording->whole.period = info->period;
    double scale = (double)info->period / (double)recording->whole.period;
    AUTO_FREE uint32_t *threads = pool_threads(intake, segment);
    relabel(intake, segment, threads);
    if (has_samples && tally_add(&recording->tally, segment, intake->origin_ns, scale, err) < 0)
        return -1;
    if (has_waits)
        tally_add_waits(&recording->waits, segment, threads, intake->origin_ns, scale);
    return 0;
}

static int read_segments(struct intake *intake, struct recording *own, struct error *err)
{
    intake->own = own;
    own->wants_parts = intake->reader.read_stretch != NULL;
    own->divert = take_segment;
    own->divert_context = intake;
    AUTO_FREE char *raw = xasprintf("%s/" REPORT_RAW_FOLDER, intake->member->folder);
    if (access(raw, F_OK) < 0)
        return error_invalid(err, "it has no raw folder");
    if (recording_read(intake->member->folder, own, err) < 0 || own->segments_read == 0)
        return error_invalid(err, "no segment can be read");
    return 0;
}

static void add_costs(struct recording *all, const struct recording *own)
{
    struct segment_info *whole = &all->whole;
    if (own->whole.start_ns && (!whole->start_ns || own->whole.start_ns < whole->start_ns))
        whole->start_ns = own->whole.start_ns;
    if (own->whole.end_ns > whole->end_ns)
        whole->end_ns = own->whole.end_ns;
    whole->lost_samples += own->whole.lost_samples;
    whole->torn_reads += own->whole.torn_reads;
    if (own->whole.sampler_cpu_ns < INT64_MAX / MERGE_MAX_MEMBERS)
        whole->sampler_cpu_ns += own->whole.sampler_cpu_ns;
    if (own->whole.sampler_memory_bytes > whole->sampler_memory_bytes)
        whole->sampler_memory_bytes = own->whole.sampler_memory_bytes;
    all->segments_read += own->segments_read;
    all->missing.count += own->missing.count;
    all->damaged.count += own->damaged.count;
}

bool pool_add(struct pool *pool, struct member *member, struct segment_reader reader,
              double *window_s)
{
    AUTO(recording_free) struct recording own;
    recording_init(&own);
    struct error why;
    uint64_t before = pool->recording.tally.samples;
    if (read_segments(&(struct intake){ pool, member, reader }, &own, &why) < 0) {
        member_leave_out(member, "%s", why.message);
        return false;
    }
    add_costs(&pool->recording, &own);
    if (reader.observations)
        observations_finish(reader.observations);
    if (own.parts && reader.read_stretch)
        reader.read_stretch(reader.context, &own);
    json_object_set_new(member->entry, "samples",
                        json_integer((json_int_t)(pool->recording.tally.samples - before)));
    if (own.missing.count > 0 || own.damaged.count > 0)
        json_object_set_new(member->entry, "partial", json_true());
    /* A segment that is not there was no idle time. */
    uint64_t segments = own.segments_read + own.missing.count + own.damaged.count;
    *window_s = (recording_seconds(&own) - (double)own.coverage.gaps_ms / SECOND_MS) *
                own.segments_read / (double)segments;
    return true;
}

void pool_add_lane(struct pool *pool, const struct member *member,
                   const struct observations *observations, uint32_t pid, uint32_t tid)
{
    for (uint32_t id = 0; id < observations->thread_count; id++) {
        const struct observed_thread *thread = &observations->threads[id];
        if (thread->pid != pid || thread->tid != tid)
            continue;
        struct rank_text rank = rank_of(member, places_text(&observations->places, thread->rank));
        struct lane_heading heading = {
            .pid = keeps_apart(pool) ? process_number(pool, member->pod, rank.text) : 0,
            .name = member->pod,
            .rank = rank.text,
            .is_loop = true,
        };
        thread_lanes_add(&pool->lanes, heading, observations, &id, 1);
    }
}

void pool_free(struct pool *pool)
{
    thread_lanes_free(&pool->lanes);
    recording_free(&pool->recording);
    intern_free(&pool->processes);
    intern_free(&pool->thread_names);
    json_decref(pool->history);
}
