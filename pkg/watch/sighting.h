/* A sample as a watch sees it: where a thread was, in a few numbers that stay the same for as long
 * as the watch lasts. The tables behind them are emptied whenever they grow large. */
#pragma once

#include "causes/gaps.h"
#include "causes/selection.h"
#include "watch/hints.h"

#define SIGHTING_LEVELS 6
#define TRAINING_PHASES (BIT(ACTIVITY_BACKWARD) | BIT(ACTIVITY_OPTIMIZER))

struct sighting {
    int64_t time_ns;
    uint32_t thread; /* the segment's */
    uint32_t weight; /* 0 for a look at a thread that runs */
    struct site site;
    unsigned hints;
    /* Hashes. A spot is a line of the user's with the Python function that runs below it. A place
     * is a whole function of the user's while it runs, and one of its lines while it waits. */
    uint32_t spot, place;
    bool is_on_beat;    /* one of perf's, which come at even steps of CPU time */
    bool is_in_package; /* the user's code has called an installed one */
    bool joins_ranks;
};

struct path_facts {
    uint32_t line_hash, function_hash;
    uint32_t spot_hash, names_hash; /* these leave out the lines of its callers */
    unsigned hints;
};

struct sighting_reader {
    struct places places;
    struct gaps gaps;
    struct path_facts *paths;
    size_t path_count, path_capacity;
    /* Of the last segment, by thread and then by time. Their ids hold until the next. */
    struct sighting *sightings;
    size_t count, capacity;
};

void sighting_reader_init(struct sighting_reader *reader);
void sighting_reader_free(struct sighting_reader *reader);
/* It leaves out the threads of libraries, which run neither Python nor the user's code. */
void sighting_reader_read(struct sighting_reader *reader, const struct profile *segment);

static inline bool sighting_waits(const struct sighting *sighting)
{
    return sighting->site.flags & SITE_WAITING;
}

/* In something that a healthy loop stops for. */
bool sighting_is_pause(const struct sighting *sighting);
/* Hashes of the calls that lead to it, with their lines: from the root, and as far as they fit.
 * Each level holds those before it, and the last the whole path. */
void sighting_levels(const struct sighting_reader *reader, const struct sighting *sighting,
                     uint32_t levels[SIGHTING_LEVELS]);

/* " in step (train.py:12)", or "". */
struct place_text {
    char text[160];
};

struct place_text sighting_text(const struct sighting_reader *reader,
                                const struct sighting *sighting);
/* "waits for its loader", "runs" and so on. */
const char *sighting_verb(const struct sighting *sighting);
