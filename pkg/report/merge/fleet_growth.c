#include "report/merge/fleet_growth.h"

#include "base/buffer.h"
#include "base/text.h"
#include "report/formats.h"
#include "report/merge/fleet_history.h"
#include "report/merge/fleet_pods.h"
#include "report/merge/input.h"
#include "report/merge/words.h"
#include "report/weight.h"

#include <math.h>
#include <string.h>

enum {
    MAX_LISTED = 50,
    MAX_NAME_IN_SENTENCE = 80,
    SHOWN_OF_DIGEST = 19, /* "sha256:" and twelve digits */
};

/* Thousands of functions are tested in each run, so the usual two deviations would cry wolf. */
#define LEAST_GROWTH 0.02
#define SAMPLING_DEVIATIONS 4
/* Three standard deviations of the runs, in their median absolute deviation. */
#define RUN_DEVIATIONS 4.5
/* By this factor a regression is costlier than before. */
#define LEAST_FACTOR 1.3
/* Use follows the load, so with the same image it takes more. */
#define LEAST_FACTOR_OF_USE 2.0
#define LEAST_CORES 0.05
#define LEAST_BYTES (32.0 * (1 << 20))

/* One figure in each of the earlier runs that has it, newest first. */
struct series {
    size_t count;
    double values[FLEET_HISTORY_RUNS];
    const json_t *runs[FLEET_HISTORY_RUNS];
};

static void series_add(struct series *series, const json_t *run, double value)
{
    if (isnan(value) || series->count == FLEET_HISTORY_RUNS)
        return;
    series->runs[series->count] = run;
    series->values[series->count++] = value;
}

static int compare_descending(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a < b) - (a > b);
}

static double nth_highest(struct series series, size_t place)
{
    qsort(series.values, series.count, sizeof *series.values, compare_descending);
    return series.count > 0 ? series.values[place] : NAN;
}

/* The median. Of two in the middle it is the higher, so that a low run raises nothing. */
static double usual(const struct series *series)
{
    return nth_highest(*series, (series->count - 1) / 2);
}

/* How high the figure goes with nothing wrong. No single run moves that far. */
static double ceiling(const struct series *series)
{
    double middle = usual(series);
    if (series->count < FLEET_RUNS_FOR_REGRESSION)
        return middle;
    struct series distances = *series;
    for (size_t i = 0; i < series->count; i++)
        distances.values[i] = fabs(series->values[i] - middle);
    return fmax(nth_highest(*series, 1), middle + RUN_DEVIATIONS * usual(&distances));
}

static double figure(const json_t *value)
{
    return json_is_number(value) ? input_number(value, 1e18) : NAN;
}

static double amount_per_pod(const json_t *run)
{
    return figure(json_at(run, "bytesPerPod") ?: json_at(run, "busyPerPod"));
}

/* The runs of earlier releases have only what the samples add up to. */
static double cores_per_pod(const struct fleet_growth *growth, const json_t *run)
{
    bool is_sampled = growth->weight == WEIGHT_CPU_TIME && !growth->of_gpus;
    return figure(is_sampled ? json_at(run, "busyPerPod") : json_at(run, "use", USE_CPU, "perPod"));
}

static double memory_per_pod(const struct fleet_growth *growth, const json_t *run)
{
    (void)growth;
    return figure(json_at(run, "use", USE_MEMORY, "perPod"));
}

static struct series series_of(const struct fleet_growth *growth, const json_t *runs,
                               double (*read)(const struct fleet_growth *, const json_t *))
{
    struct series series = { 0 };
    for (size_t i = 0; i < json_array_size(runs); i++)
        series_add(&series, json_array_get(runs, i), read(growth, json_array_get(runs, i)));
    return series;
}

/* A tag may have been pushed again, and a new tag may name the same image. */
static bool is_same_image(const json_t *a, const json_t *b)
{
    const char *left = json_text_at(a, "imageID"), *right = json_text_at(b, "imageID");
    if (left && right)
        return text_equal(strchr(left, '@') ?: left, strchr(right, '@') ?: right);
    return json_equal(json_at(a, "image"), json_at(b, "image"));
}

static json_t *image_name(const json_t *image, const json_t *other)
{
    const char *id = json_text_at(image, "imageID");
    if (!id || !json_equal(json_at(image, "image"), json_at(other, "image")))
        return json_incref(json_at(image, "image"));
    return json_textf("%s@%.*s", json_text_at(image, "image"), SHOWN_OF_DIGEST,
                      strchr(id, '@') ? strchr(id, '@') + 1 : id);
}

/* "previousImage" and "image" if the workload has an image that it lacked in the newest run that
 * was nearer to the usual than to the present. Otherwise NULL. */
static json_t *image_change(const json_t *now, const struct series *series, double is)
{
    size_t good = 0;
    while (good + 1 < series->count && series->values[good] > (usual(series) + is) / 2)
        good++;
    const json_t *before = json_at(series->runs[good], "images");
    size_t index;
    json_t *image;
    json_array_foreach(json_at(now, "images"), index, image) {
        bool is_new = json_array_size(before) > 0;
        for (size_t i = 0; i < json_array_size(before); i++)
            is_new &= !is_same_image(image, json_array_get(before, i));
        if (is_new)
            return json_pack("{so so}", "previousImage",
                             image_name(json_array_get(before, 0), image), "image",
                             image_name(image, json_array_get(before, 0)));
    }
    return NULL;
}

/* Those that are news come first, then those with a new image, then by how much they add. */
static double gravity(const json_t *regression)
{
    double is = json_real_value(json_at(regression, "now"));
    double added = is - json_real_value(json_at(regression, "usual"));
    bool is_share = text_equal(json_text_at(regression, "of"), "function");
    /* A function says more than the use that rose with it. */
    return 8 * !json_true_at(regression, "continues") + 4 * !!json_at(regression, "image") +
           (is_share ? 2 + added / 100 : added / is);
}

/* `what` is the sentence up to its figures. Takes `regression`. */
static void add_regression(struct fleet_growth *growth, const json_t *now,
                           const struct series *series, json_t *regression, json_t *image,
                           const char *what)
{
    bool continues = false;
    const json_t *regressed = json_at(series->runs[0], "regressed");
    for (size_t i = 0; i < json_array_size(regressed); i++)
        continues |= json_equal(json_array_get(regressed, i), json_at(regression, "name"));
    AUTO_BUFFER struct buffer text = { 0 };
    buffer_printf(&text, "In %s, %s, against %zu earlier runs.", json_text_at(now, "name"), what,
                  series->count);
    if (image)
        buffer_printf(&text, " Its image changed from %s to %s.",
                      json_text_at(image, "previousImage"), json_text_at(image, "image"));
    json_t *entry = json_pack("{sO}", "workload", json_at(now, "name"));
    json_object_update_new(entry, regression);
    json_object_update(entry, image);
    json_object_update_new(entry,
                           json_pack("{sI sb so}", "earlierRuns", (json_int_t)series->count,
                                     "continues", continues, "message", json_text(text.data)));
    fleet_insert_by(growth->regressions, entry, gravity);
    json_array_remove(growth->regressions, MAX_LISTED);
}

/* One sample's part in a G-test. With many samples that is a test of standard deviations, and with
 * a starved pod's few it does not take a single one for growth. */
static double divergence(double share, double mean)
{
    return (share > 0 ? share * log(share / mean) : 0) +
           (share < 1 ? (1 - share) * log((1 - share) / (1 - mean)) : 0);
}

static bool is_beyond_chance(double is, double samples_now, double was, double samples_before)
{
    double mean = (is * samples_now + was * samples_before) / (samples_now + samples_before);
    return 2 * (samples_now * divergence(is, mean) + samples_before * divergence(was, mean)) >=
           SAMPLING_DEVIATIONS * SAMPLING_DEVIATIONS;
}

/* A share also grows when the rest of the program gets faster, and a wait's when the load falls. */
static bool is_costlier(const struct fleet_growth *growth, const json_t *now, const json_t *runs,
                        const struct series *shares, double is, bool has_new_image)
{
    double was = usual(shares);
    struct series amounts = { 0 };
    for (size_t i = 0; i < shares->count; i++)
        series_add(&amounts, NULL, shares->values[i] * amount_per_pod(shares->runs[i]));
    struct series cores = series_of(growth, runs, cores_per_pod);
    bool is_idler = growth->weight == WEIGHT_THREAD_TIME && !has_new_image &&
                    cores_per_pod(growth, now) < 0.9 * usual(&cores);
    return is * (1 - was) >= LEAST_FACTOR * was * (1 - is) &&
           is * amount_per_pod(now) > 1.1 * usual(&amounts) && !is_idler;
}

static double points_grown(const json_t *grown)
{
    return fleet_share_at(grown, "percent") - fleet_share_at(grown, "previousPercent");
}

static void judge_function(struct fleet_growth *growth, const json_t *now, const json_t *runs,
                           json_t *function)
{
    const char *name = json_text_at(function, "name");
    double is = fleet_share_at(function, "percent");
    if (is < LEAST_GROWTH)
        return;
    struct series shares = { 0 }, samples = { 0 };
    size_t index;
    json_t *run;
    json_array_foreach(runs, index, run) {
        const json_t *same = json_find(json_at(run, "functions"), "name", name);
        series_add(&shares, run,
                   same ? fleet_share_at(same, "percent")
                        : fleet_share_at(run, "unlistedBelowPercent"));
        series_add(&samples, run, figure(json_at(run, "samples")));
    }
    double was = usual(&shares);
    if (is - ceiling(&shares) < LEAST_GROWTH ||
        !is_beyond_chance(is, figure(json_at(now, "samples")), was, usual(&samples)))
        return;
    json_t *grown = json_pack("{sO}", "workload", json_at(now, "name"));
    json_object_update(grown, function);
    json_object_set_new(grown, "previousPercent", summary_percent(was, 1));
    fleet_insert_by(growth->grown, grown, points_grown);
    json_array_remove(growth->grown, MAX_LISTED);

    json_auto_t *image = image_change(now, &shares, is);
    if (shares.count < FLEET_RUNS_FOR_REGRESSION ||
        !is_costlier(growth, now, runs, &shares, is, image))
        return;
    AUTO_FREE char *brief = words_function(name, MAX_NAME_IN_SENTENCE);
    AUTO_FREE char *what = xasprintf("%s grew from %.0f%% to %.0f%% of the %s", brief, 100 * was,
                                     100 * is, weight_describe(growth->weight)->noun);
    add_regression(growth, now, &shares,
                   json_pack("{ss ss so so}", "of", "function", "name", name, "usual",
                             summary_percent(was, 1), "now", summary_percent(is, 1)),
                   image, what);
}

static char *say_cores(double was, double is)
{
    return xasprintf("a pod's CPU grew from %.2f to %.2f cores", was, is);
}

static char *say_memory(double was, double is)
{
    return xasprintf("a pod's memory grew from %s to %s", weight_format_bytes(was).text,
                     weight_format_bytes(is).text);
}

static const struct use {
    const char *of, *name;
    double (*read)(const struct fleet_growth *growth, const json_t *run);
    char *(*say)(double was, double is);
    double least;
} uses[] = {
    { "cpuCores", "CPU per pod", cores_per_pod, say_cores, LEAST_CORES },
    { "memoryBytes", "Memory per pod", memory_per_pod, say_memory, LEAST_BYTES },
};

static void judge_use(struct fleet_growth *growth, const json_t *now, const json_t *runs,
                      const struct use *use)
{
    struct series series = series_of(growth, runs, use->read);
    double is = use->read(growth, now);
    if (series.count < FLEET_RUNS_FOR_REGRESSION || !(is - ceiling(&series) >= use->least))
        return;
    double was = usual(&series);
    json_auto_t *image = image_change(now, &series, is);
    if (is < was * (image ? LEAST_FACTOR : LEAST_FACTOR_OF_USE))
        return;
    AUTO_FREE char *what = use->say(was, is);
    add_regression(
        growth, now, &series,
        json_pack("{ss ss sf sf}", "of", use->of, "name", use->name, "usual", was, "now", is),
        image, what);
}

void fleet_growth_add(struct fleet_growth *growth, json_t *now, const json_t *runs)
{
    double last = fmax(amount_per_pod(json_array_get(runs, 0)), 0);
    if (json_at(now, "bytesPerPod"))
        json_object_set_new(now, "previousBytesPerPod", json_integer((json_int_t)last));
    else
        json_object_set_new(now, "previousBusyPerPod", json_real(fmin(last, 1e9)));
    json_object_set_new(now, "earlierRuns", json_integer((json_int_t)json_array_size(runs)));
    size_t index;
    json_t *function;
    json_array_foreach(json_at(now, "functions"), index, function)
        judge_function(growth, now, runs, function);
    for (size_t i = 0; i < ARRAY_LENGTH(uses); i++)
        judge_use(growth, now, runs, &uses[i]);
}
