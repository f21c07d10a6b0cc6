#include "report/stretch/parts.h"

#include "api/duration.h"
#include "base/clock.h"
#include "diagnose/finding.h"
#include "watch/rhythm.h"

#include <sys/param.h>

/* Segments follow each other at once, so a pause this long is one that is missing. */
#define LEAST_GAP_MS 700
/* The last seconds before now are still on their way. */
#define USUAL_LAG_MS (5 * SECOND_MS)

/* By its middle, or if the range is shorter than a segment, by the range's. */
bool time_range_has(struct time_range range, const struct segment_info *info)
{
    int64_t start_ms = info->start_ns / MILLISECOND_NS, end_ms = info->end_ns / MILLISECOND_NS;
    int64_t middle_ms = start_ms / 2 + end_ms / 2, centre_ms = range.from_ms / 2 + range.to_ms / 2;
    return start_ms > 0 && range.from_ms < range.to_ms &&
           ((middle_ms >= range.from_ms && middle_ms < range.to_ms) ||
            (centre_ms >= start_ms && centre_ms < end_ms));
}

bool coverage_add(struct coverage *coverage, const struct stretch_spec *spec,
                  const struct segment_info *info)
{
    int64_t start_ms = info->start_ns / MILLISECOND_NS, end_ms = info->end_ns / MILLISECOND_NS;
    if (start_ms <= 0)
        return false;
    if (!time_range_has(stretch_shown(spec), info)) {
        if (start_ms < spec->from_ms)
            coverage->earlier_ms = end_ms;
        else
            coverage->later_ms = coverage->later_ms ?: start_ms;
        return false;
    }
    int64_t gap_ms = coverage->last_ms ? start_ms - coverage->last_ms : 0;
    if (gap_ms >= LEAST_GAP_MS) {
        coverage->gaps_ms += gap_ms;
        coverage->gap_count++;
        if (gap_ms > coverage->longest_gap.to_ms - coverage->longest_gap.from_ms)
            coverage->longest_gap = (struct time_range){ coverage->last_ms, start_ms };
    }
    coverage->first_ms = coverage->first_ms ?: start_ms;
    coverage->last_ms = MAX(coverage->last_ms, end_ms);
    coverage->has_end = info->end_reason[0];
    return true;
}

static struct duration_text in_seconds(int64_t duration_ms)
{
    return duration_format((duration_ms + SECOND_MS / 2) / SECOND_MS * SECOND_MS);
}

static void add_edge(json_t *findings, const char *edge, int64_t time_ms, int64_t missing_ms,
                     bool is_loss)
{
    json_t *finding =
        findings_add(findings, "StretchIncomplete",
                     "The recording %s at %s, and so lacks %s of "
                     "the stretch.",
                     edge, stretch_time_of_day(time_ms).text, in_seconds(missing_ms).text);
    if (!is_loss)
        json_object_set_new(finding, "severity", json_string(SEVERITY_INFO));
}

static bool resumes_late(const struct coverage *coverage, const struct stretch_spec *spec)
{
    return coverage->first_ms - spec->from_ms > USUAL_LAG_MS && coverage->earlier_ms;
}

static bool breaks_off_early(const struct coverage *coverage, const struct stretch_spec *spec)
{
    return spec->to_ms - coverage->last_ms > USUAL_LAG_MS && !coverage->has_end;
}

bool coverage_has_loss(const struct coverage *coverage, const struct stretch_spec *spec)
{
    return coverage->first_ms && (coverage->gap_count || resumes_late(coverage, spec) ||
                                  breaks_off_early(coverage, spec));
}

void coverage_assess(const struct coverage *coverage, const struct stretch_spec *spec,
                     json_t *findings)
{
    if (!coverage->first_ms)
        return;
    int64_t late_ms = coverage->first_ms - spec->from_ms,
            early_ms = spec->to_ms - coverage->last_ms;
    bool resumes = resumes_late(coverage, spec);
    /* A lead-up is as long as there is one. */
    if (resumes || (late_ms > USUAL_LAG_MS && !spec->is_incident))
        add_edge(findings, resumes ? "resumes" : "begins", coverage->first_ms, late_ms, resumes);
    if (coverage->gap_count)
        findings_add(findings, "StretchIncomplete",
                     "The recording lacks %s of the stretch%s from %s to %s.",
                     in_seconds(coverage->gaps_ms).text,
                     coverage->gap_count > 1 ? ", in gaps of which the longest is" : ",",
                     stretch_time_of_day(coverage->longest_gap.from_ms).text,
                     stretch_time_of_day(coverage->longest_gap.to_ms).text);
    bool breaks_off = breaks_off_early(coverage, spec);
    if (breaks_off || (early_ms > USUAL_LAG_MS && !spec->is_incident))
        add_edge(findings, breaks_off ? "breaks off" : "ends", coverage->last_ms, early_ms,
                 breaks_off);
}

char *coverage_explain_empty(const struct coverage *coverage, const struct stretch_spec *spec)
{
    struct buffer text = { 0 };
    buffer_printf(&text, "nothing was recorded from %s to %s", clock_format(spec->from_ms, 0).text,
                  clock_format(spec->to_ms, 0).text);
    if (coverage->earlier_ms)
        buffer_printf(&text, "; the recording %s at %s", coverage->later_ms ? "pauses" : "ends",
                      clock_format(coverage->earlier_ms, 0).text);
    if (coverage->later_ms)
        buffer_printf(&text, "%s at %s",
                      coverage->earlier_ms ? " and resumes" : "; the recording begins",
                      clock_format(coverage->later_ms, 0).text);
    return buffer_take(&text);
}

struct stretch_parts *stretch_parts_new(void)
{
    struct stretch_parts *parts = xcalloc(1, sizeof *parts);
    observations_init(&parts->judged);
    observations_init(&parts->before);
    parts->rhythm = rhythm_new();
    return parts;
}

void stretch_parts_free(struct stretch_parts *parts)
{
    if (!parts)
        return;
    observations_free(&parts->judged);
    observations_free(&parts->before);
    ending_free(&parts->last);
    rhythm_free(parts->rhythm);
    json_decref(parts->pace);
    free(parts);
}

void stretch_parts_add(struct stretch_parts *parts, const struct stretch_spec *spec,
                       const struct profile *segment, const struct segment_info *info)
{
    if (time_range_has(stretch_needed(spec), info))
        rhythm_add(parts->rhythm, segment, info);
    bool is_judged = time_range_has(stretch_judged(spec), info);
    if (is_judged)
        observations_add(&parts->judged, segment, info);
    else if (time_range_has(stretch_before(spec), info))
        observations_add(&parts->before, segment, info);
    /* A hang's stacks are of when it was noticed, as it may have ended since. */
    bool is_hung =
        spec->alarm.kind == ALARM_HANG && info->start_ns / MILLISECOND_NS < spec->alarm.at_ms;
    if (is_judged && spec->is_incident && (is_hung || spec->alarm.kind == ALARM_CRASH)) {
        AUTO_PROFILE struct profile *copy = profile_copy(segment);
        ending_keep_any(&parts->last, &copy);
    }
}

void stretch_parts_finish(struct stretch_parts *parts)
{
    observations_finish(&parts->judged);
    observations_finish(&parts->before);
    parts->pace = rhythm_steps(parts->rhythm);
}
