/* All that a capture's raw folder says: its context, and its segments added up. */
#pragma once

#include "base/buffer.h"
#include "causes/observations.h"
#include "profile/segment.h"
#include "report/cpu_check.h"
#include "report/ending.h"
#include "report/inventory.h"
#include "report/stretch/parts.h"
#include "report/tally.h"

/* Segment numbers, added in ascending order. Only the first runs of them are kept. */
struct number_runs {
    uint64_t count;
    size_t run_count;
    struct {
        uint32_t first, last;
    } runs[8];
};

void number_runs_add(struct number_runs *numbers, uint32_t first, uint32_t last);
/* With the noun "Segment": "Segment 3 is" or "Segments 3, 7-9 are". */
char *number_runs_name(const struct number_runs *numbers, const char *noun);

struct recording {
    /* From the context. The objects hold only plain values and arrays of them. */
    json_t *source;
    json_t *options;
    json_t *versions;
    bool has_context;
    bool said_partial;
    int64_t target_end_ms; /* if the agent died with its target; or 0 */
    struct ending ending;

    json_t *findings;
    struct tally tally;
    struct tally waits; /* those of a profile of CPU time, which only the page shows */
    struct cpu_check cpu_check;
    struct inventories inventories;
    struct inventory *inventory;       /* the one of those that the tally has, or NULL */
    struct observations *observations; /* if set, it gets each segment that the tally gets */
    /* The first segment's period, the weight, the whole window, the reason for its end, the sums of
     * the counts and the peak of the memory. */
    struct segment_info whole;
    uint32_t segments_read;
    uint32_t last_number; /* of the segment read last, like the next */
    int64_t last_end_ns;
    struct number_runs missing;
    struct number_runs damaged;
    struct error first_damage;

    /* From the context, unless the caller has set it. Only what it shows is added up. */
    struct stretch_spec stretch;
    struct coverage coverage;
    bool has_last_segment; /* of the whole recording */
    bool wants_parts;
    struct stretch_parts *parts; /* if it is a stretch, and they are wanted */

    /* If set, this gets each segment in place of the tally. Failing marks it as damaged. */
    int (*divert)(void *context, struct profile *segment, const struct segment_info *info,
                  struct error *err);
    void *divert_context;
};

void recording_init(struct recording *recording);
void recording_free(struct recording *recording);
/* `input` is as for report_convert. Fails if it is no capture, or nothing of it can be read. */
int recording_read(const char *input, struct recording *recording, struct error *err);
/* When it begins and ends, from its first and last segments alone. */
int recording_find_span(const char *input, struct time_range *span, struct error *err);
/* The raw folder within `input` if it has one, else `input`. */
char *recording_raw_path(const char *input);
/* Takes over what a file in the form of the context says, and returns all of the file. Returns NULL
 * if it is not there, or if it is damaged, which is a finding. */
json_t *recording_describe(struct recording *recording, int folder, const char *name);

double recording_seconds(const struct recording *recording);
/* The time that a number of samples stands for; 0 if they weigh bytes. */
double recording_sampled_seconds(const struct recording *recording, uint64_t samples);
bool recording_is_partial(const struct recording *recording);
/* Appends the findings that follow from the content, and puts all in order of severity. */
void recording_assess(struct recording *recording);
/* The part of that which says whether stacks or names were given up. */
void recording_assess_detail(struct recording *recording);
