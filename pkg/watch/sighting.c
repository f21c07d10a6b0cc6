#include "watch/sighting.h"

#include "causes/cause.h"
#include "profile/label.h"

#include <stdio.h>
#include <string.h>

enum {
    MAX_TEXTS_MEMORY = 768 << 10,
    MAX_PATHS = 8192,
    MAX_FUNCTIONS = 8192,
    MAX_SIGHTINGS = 4096,
    MAX_NAME = 64,
};

#define PAUSE_ACTIVITIES                                                                           \
    (BIT(ACTIVITY_CHECKPOINT) | BIT(ACTIVITY_COMPILATION) | BIT(ACTIVITY_IMPORT) |                 \
     BIT(ACTIVITY_SHUTDOWN))

void sighting_reader_init(struct sighting_reader *reader)
{
    *reader = (struct sighting_reader){ 0 };
    places_init(&reader->places);
}

void sighting_reader_free(struct sighting_reader *reader)
{
    places_free(&reader->places);
    gaps_free(&reader->gaps);
    free(reader->paths);
    free(reader->sightings);
}

/* FNV-1a, since the tables' own hash differs from one table to the next. */
static uint32_t mix(uint32_t hash, uint32_t value)
{
    hash = (hash ^ value) * 16777619U;
    return hash ^ hash >> 15;
}

static uint32_t mix_function(uint32_t hash, const struct places *places, uint32_t function)
{
    for (const char *letter = places_text(places, places->functions[function].name); *letter;
         letter++)
        hash = mix(hash, (unsigned char)*letter);
    return hash;
}

static struct path_facts facts_of(struct sighting_reader *reader, uint32_t id)
{
    const struct places *places = &reader->places;
    reader->paths =
        array_reserve(reader->paths, &reader->path_capacity, id + 1, sizeof *reader->paths);
    for (; reader->path_count <= id; reader->path_count++) {
        const struct path *path = places_path(places, (uint32_t)reader->path_count);
        struct path_facts outer =
            reader->path_count ? reader->paths[path->parent] : (struct path_facts){ 1 };
        uint32_t hash = mix_function(outer.line_hash, places, path->function);
        const char *name = places_text(places, places->functions[path->function].name);
        uint32_t names = mix_function(outer.names_hash, places, path->function);
        reader->paths[reader->path_count] =
            (struct path_facts){ mix(hash, path->line), hash, mix(names, path->line), names,
                                 hints_enter(outer.hints, name) };
    }
    return reader->paths[id];
}

static struct sighting read_stack(struct sighting_reader *reader, struct site_reader *sites,
                                  const struct sample *sample)
{
    const struct places *places = &reader->places;
    uint32_t leaf;
    struct sighting seen = { .site = site_read(sites, sample, &leaf) };
    const struct site *site = &seen.site;
    gaps_mend(&reader->gaps, places, leaf, &seen.site);
    struct path_facts facts = facts_of(reader, site->path);
    seen.hints = facts.hints;
    seen.spot = mix_function(facts.spot_hash, places, leaf);
    seen.place = mix(mix_function(sighting_waits(&seen) ? facts.line_hash : facts.function_hash,
                                  places, site->callee),
                     site->activity);
    seen.is_in_package = site->callee && places->functions[site->callee].origin > ORIGIN_STANDARD;
    seen.joins_ranks = places->functions[site->collective].sign->flags & SIGN_JOINS_OR_LEAVES;
    return seen;
}

/* Waiting threads show one stack again and again. */
struct known_stack {
    uint32_t sighting; /* plus one */
    uint32_t flags;
    bool is_left_out;
};

static void add(struct sighting_reader *reader, struct site_reader *sites,
                struct known_stack *stacks, const struct sample *sample, bool is_on_beat)
{
    struct known_stack *known = &stacks[sample->stack];
    bool is_known = known->flags == sample->flags && (known->sighting || known->is_left_out);
    if (reader->count == MAX_SIGHTINGS || (is_known && known->is_left_out))
        return;
    struct sighting seen =
        is_known ? reader->sightings[known->sighting - 1] : read_stack(reader, sites, sample);
    bool tells =
        seen.site.path || seen.site.flags & SITE_PYTHON || seen.site.state == STATE_STOPPED;
    *known = (struct known_stack){ (uint32_t)reader->count + 1, sample->flags, !tells };
    if (!tells)
        return;
    seen.time_ns = sample->time_ns;
    seen.thread = sample->thread;
    seen.weight = sample->weight;
    seen.is_on_beat = is_on_beat;
    reader->sightings =
        array_reserve(reader->sightings, &reader->capacity, reader->count + 1, sizeof seen);
    reader->sightings[reader->count++] = seen;
}

static int by_thread_and_time(const void *first, const void *second)
{
    const struct sighting *a = first, *b = second;
    if (a->thread != b->thread)
        return a->thread < b->thread ? -1 : 1;
    return (a->time_ns > b->time_ns) - (a->time_ns < b->time_ns);
}

void sighting_reader_read(struct sighting_reader *reader, const struct profile *segment)
{
    const struct places *places = &reader->places;
    if (intern_memory(&places->texts) > MAX_TEXTS_MEMORY || places->paths.count > MAX_PATHS ||
        places->function_keys.count > MAX_FUNCTIONS) {
        sighting_reader_free(reader);
        sighting_reader_init(reader);
    }
    reader->count = 0;
    struct site_reader sites = site_reader_new(&reader->places, segment);
    AUTO_FREE struct known_stack *stacks =
        xcalloc(profile_stack_count(segment) + 1, sizeof *stacks);
    for (size_t i = 0; i < profile_sample_count(segment); i++)
        add(reader, &sites, stacks, profile_sample(segment, i), true);
    for (size_t i = 0; i < profile_wait_count(segment); i++)
        add(reader, &sites, stacks, profile_wait(segment, i), false);
    site_reader_free(&sites);
    if (reader->count > 1)
        qsort(reader->sightings, reader->count, sizeof *reader->sightings, by_thread_and_time);
}

bool sighting_is_pause(const struct sighting *sighting)
{
    unsigned activity = BIT(sighting->site.activity);
    return activity & PAUSE_ACTIVITIES || sighting->joins_ranks ||
           (sighting->hints & HINT_PAUSE && !(activity & TRAINING_PHASES));
}

void sighting_levels(const struct sighting_reader *reader, const struct sighting *sighting,
                     uint32_t levels[SIGHTING_LEVELS])
{
    const struct places *places = &reader->places;
    uint32_t path = sighting->site.path;
    size_t depth = 0;
    for (uint32_t outer = path; outer; outer = places_path(places, outer)->parent)
        depth++;
    for (size_t level = 0; level < SIGHTING_LEVELS; level++)
        levels[level] = mix(reader->paths[path].line_hash, sighting->site.activity);
    for (; path; path = places_path(places, path)->parent)
        if (--depth < SIGHTING_LEVELS - 1)
            levels[depth] = reader->paths[path].line_hash;
}

struct place_text sighting_text(const struct sighting_reader *reader,
                                const struct sighting *sighting)
{
    const struct places *places = &reader->places;
    const struct path *path = places_path(places, sighting->site.path);
    const struct function_facts *function = &places->functions[path->function];
    const char *file = places_text(places, function->file), *slash = strrchr(file, '/');
    AUTO_FREE char *name = label_short(places_text(places, function->name), MAX_NAME);
    AUTO_FREE char *base = label_short(slash ? slash + 1 : file, MAX_NAME);
    struct place_text place = { "" };
    if (path->function)
        snprintf(place.text, sizeof place.text, path->line ? " in %s (%s:%u)" : " in %s (%s)", name,
                 base, path->line);
    return place;
}

const char *sighting_verb(const struct sighting *sighting)
{
    const struct site *site = &sighting->site;
    if (site->state == STATE_STOPPED || site->state == STATE_GIL)
        return state_verb(site->state);
    if (site->collective)
        return "waits for other ranks";
    if (site->activity == ACTIVITY_GPU_SYNC)
        return "waits for the GPU";
    if (!sighting_waits(sighting))
        return state_verb(STATE_RUNNING);
    bool delegates = site->state == STATE_QUEUE || site->state == STATE_RESULT;
    return site->activity == ACTIVITY_LOADING && delegates ? "waits for its loader"
                                                           : state_verb(site->state);
}
