#include "watch/rhythm.h"

#include "base/clock.h"
#include "watch/live_job.h"

#include <math.h>
#include <sys/param.h>

enum {
    SEGMENTS_PER_POINT = 3,
    MAX_POINTS = 1024,
};

#define LEAST_WINDOW_S 8

struct point {
    int64_t start_ns, end_ns;
    double steps_per_s;
};

struct rhythm {
    struct live_job *job;
    int64_t start_ns;
    struct point points[MAX_POINTS];
    size_t count;
};

struct rhythm *rhythm_new(void)
{
    struct rhythm *rhythm = xcalloc(1, sizeof *rhythm);
    rhythm->job = live_job_new();
    return rhythm;
}

void rhythm_free(struct rhythm *rhythm)
{
    if (!rhythm)
        return;
    live_job_free(rhythm->job);
    free(rhythm);
}

static void halve_points(struct rhythm *rhythm)
{
    for (size_t i = 0; i < rhythm->count / 2; i++) {
        struct point a = rhythm->points[2 * i], b = rhythm->points[2 * i + 1];
        double a_ns = (double)(a.end_ns - a.start_ns), b_ns = (double)(b.end_ns - b.start_ns);
        double rate = (a.steps_per_s * a_ns + b.steps_per_s * b_ns) / (a_ns + b_ns);
        rhythm->points[i] = (struct point){ a.start_ns, b.end_ns, rate };
    }
    rhythm->count /= 2;
}

static void add_point(struct rhythm *rhythm)
{
    const struct live_job *job = rhythm->job;
    struct step_rate rate = { 0 };
    for (size_t i = 0; i < job->loop_count && rate.steps_per_s == 0; i++)
        rate = beat_latest_rate(job->loops[i]->beat, job->end_ns, LEAST_WINDOW_S);
    int64_t start_ns = job->end_ns - (int64_t)(rate.seconds * SECOND_NS);
    start_ns =
        MAX(start_ns, rhythm->count ? rhythm->points[rhythm->count - 1].end_ns : rhythm->start_ns);
    if (rate.steps_per_s == 0 || start_ns >= job->end_ns)
        return;
    if (rhythm->count == MAX_POINTS)
        halve_points(rhythm);
    rhythm->points[rhythm->count++] = (struct point){ start_ns, job->end_ns, rate.steps_per_s };
}

void rhythm_add(struct rhythm *rhythm, const struct profile *segment,
                const struct segment_info *info)
{
    if (!live_job_add(rhythm->job, segment, info))
        return;
    rhythm->start_ns = rhythm->start_ns ?: info->start_ns;
    if (rhythm->job->segment_count % SEGMENTS_PER_POINT == 0)
        add_point(rhythm);
}

json_t *rhythm_steps(struct rhythm *rhythm)
{
    add_point(rhythm);
    /* One window alone may be regular by chance. */
    if (rhythm->count < 2)
        return NULL;
    json_t *steps = json_array();
    for (const struct point *point = rhythm->points; point < rhythm->points + rhythm->count;
         point++)
        json_array_append_new(steps,
                              json_pack("{ss ss sf}", "start",
                                        clock_format(point->start_ns / MILLISECOND_NS, 3).text,
                                        "end", clock_format(point->end_ns / MILLISECOND_NS, 3).text,
                                        "stepsPerSecond", round(1000 * point->steps_per_s) / 1000));
    return steps;
}
