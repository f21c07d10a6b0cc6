#include "watch/beat.h"

#include "base/clock.h"

#include <math.h>
#include <sys/param.h>

enum {
    LEAST_STEPS = 4,
    /* So many steps in a row are not regular by chance, even if a part of each is one sample. */
    CONVINCING_STEPS = 12,
    LEAST_OFF_BEAT_MARKS = 8,
    WINDOW_COUNT = 3,
    MAX_STEPS = BEAT_MAX_MARKS / 2,
    BY_ACTIVITY = SIGHTING_LEVELS,
};

/* A step must last for four of a watch's periods. */
#define LEAST_STEP_MS 380
#define WINDOW_FACTOR 2.5
#define SAMPLING_MS 100
#define LEAST_PART_SHARE 0.1
#define MOST_UNEVENNESS 0.2
#define LEAST_EVEN_SHARE 0.9

struct window {
    const struct beat *beat;
    size_t first, count;
    uint32_t start_ms, length_ms;
};

void beat_add(struct beat *beat, const struct sighting_reader *reader, const struct second *second)
{
    for (const struct sighting *seen = second->sightings; seen < second->sightings + second->count;
         seen++) {
        uint32_t levels[SIGHTING_LEVELS];
        sighting_levels(reader, seen, levels);
        struct mark *mark = &beat->marks[beat->count++ % BEAT_MAX_MARKS];
        *mark = (struct mark){ (uint32_t)(seen->time_ns / MILLISECOND_NS),
                               .activity = seen->site.activity, .is_on_beat = seen->is_on_beat };
        for (size_t level = 0; level < SIGHTING_LEVELS; level++)
            mark->levels[level] = (uint8_t)(levels[level] >> 8);
    }
}

static const struct mark *mark_at(const struct window *window, size_t index)
{
    return &window->beat->marks[(window->first + index) % BEAT_MAX_MARKS];
}

static uint8_t key_of(const struct mark *mark, size_t level)
{
    return level == BY_ACTIVITY ? mark->activity : mark->levels[level];
}

/* The part of a step that is nearest to half of the samples. False if no part stands out. */
static bool find_part(const struct window *window, size_t level, uint8_t *part)
{
    int counts[UINT8_MAX + 1] = { 0 }, half = (int)window->count / 2;
    for (size_t i = 0; i < window->count; i++)
        counts[key_of(mark_at(window, i), level)]++;
    *part = level == BY_ACTIVITY ? ACTIVITY_BACKWARD : key_of(mark_at(window, 0), level);
    for (int key = 0; level != BY_ACTIVITY && key <= UINT8_MAX; key++)
        if (counts[key] && abs(counts[key] - half) < abs(counts[*part] - half))
            *part = (uint8_t)key;
    double share = counts[*part] / (double)window->count;
    return share >= LEAST_PART_SHARE && share <= 1 - LEAST_PART_SHARE;
}

static int by_value(const void *first, const void *second)
{
    uint32_t a = *(const uint32_t *)first, b = *(const uint32_t *)second;
    return (a > b) - (a < b);
}

/* A step is counted where the part begins or ends, whichever perf saw: its samples are denser than
 * the looks at waits. */
static double rate_of_part(const struct window *window, size_t level, uint8_t part)
{
    size_t inside = 0, on_beat[2] = { 0 }, steps = 0;
    for (size_t i = 0; i < window->count; i++) {
        bool is_inside = key_of(mark_at(window, i), level) == part;
        inside += is_inside;
        on_beat[is_inside] += mark_at(window, i)->is_on_beat;
    }
    bool side = on_beat[true] * (window->count - inside) >= on_beat[false] * inside;
    uint32_t lengths[MAX_STEPS], first_ms = 0, last_ms = 0;
    bool has_begun = false;
    for (size_t i = 1; i < window->count; i++) {
        if ((key_of(mark_at(window, i), level) == part) != side ||
            (key_of(mark_at(window, i - 1), level) == part) == side)
            continue;
        uint32_t time_ms = mark_at(window, i)->time_ms - window->start_ms;
        if (TAKE_VALUE(has_begun, true))
            lengths[steps++] = time_ms - last_ms;
        else
            first_ms = time_ms;
        last_ms = time_ms;
    }
    if (steps < LEAST_STEPS ||
        (steps < CONVINCING_STEPS && MIN(inside, window->count - inside) < 2 * steps))
        return 0;
    qsort(lengths, steps, sizeof *lengths, by_value);
    uint32_t usual_ms = lengths[steps / 2];
    double even = 0, even_ms = 0, slack_ms = fmax(MOST_UNEVENNESS * usual_ms, SAMPLING_MS);
    for (size_t i = 0; i < steps; i++) {
        bool is_even = fabs((double)lengths[i] - usual_ms) <= slack_ms;
        even += is_even;
        even_ms += is_even ? lengths[i] : 0;
    }
    bool fills_window = MAX(first_ms, window->length_ms - last_ms) <= 2 * usual_ms + slack_ms;
    return even >= LEAST_EVEN_SHARE * (double)steps && even_ms / even >= LEAST_STEP_MS &&
                   fills_window
               ? 1000 * even / even_ms
               : 0;
}

static double rate_over(const struct beat *beat, int64_t now_ns, double seconds)
{
    struct window window = { beat, beat->count, .length_ms = (uint32_t)(1000 * seconds) };
    window.start_ms = (uint32_t)(now_ns / MILLISECOND_NS) - window.length_ms;
    size_t off_beat = 0;
    for (; window.first > 0 && window.count < BEAT_MAX_MARKS; window.first--, window.count++) {
        const struct mark *mark = &beat->marks[(window.first - 1) % BEAT_MAX_MARKS];
        if ((int32_t)(mark->time_ms - window.start_ms) < 0)
            break;
        off_beat += !mark->is_on_beat;
    }
    if (window.count == 0)
        return 0;
    /* Even samples of a fast and even loop show a slow one, as a strobe light does. Looks at random
     * times break that pattern. A framework's steps are too uneven to keep it up. */
    uint8_t part;
    double rate =
        find_part(&window, BY_ACTIVITY, &part) ? rate_of_part(&window, BY_ACTIVITY, part) : 0;
    for (size_t level = 0; rate == 0 && off_beat >= LEAST_OFF_BEAT_MARKS && level < SIGHTING_LEVELS;
         level++)
        rate = find_part(&window, level, &part) ? rate_of_part(&window, level, part) : 0;
    return rate;
}

struct step_rate beat_latest_rate(const struct beat *beat, int64_t now_ns, double least_s)
{
    struct step_rate rate = { 0, least_s };
    for (int i = 0; i < WINDOW_COUNT && rate.steps_per_s == 0; i++) {
        rate.seconds = least_s * pow(WINDOW_FACTOR, i);
        rate.steps_per_s = rate_over(beat, now_ns, rate.seconds);
        /* Short steps that a short window does not resolve have just changed. */
        if (i > 0 && rate.steps_per_s * rate.seconds > 2 * WINDOW_FACTOR * LEAST_STEPS)
            return (struct step_rate){ 0 };
    }
    return rate;
}
