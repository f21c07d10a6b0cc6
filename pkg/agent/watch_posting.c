#include "agent/watch_posting.h"

#include "api/watch.h"
#include "base/log.h"
#include "profile/chunk.h"
#include "profile/recording.h"
#include "watch/detector.h"

#include <stdatomic.h>
#include <sys/sysinfo.h>

struct watch_posting {
    struct posting posting; /* first, for the callbacks of posting_serve */
    struct recording_writer *writer;
    struct detector *detector;
    json_t *findings; /* the first of each code */
    int64_t chain_ms;
    bool is_losing;
};

/* A message may differ each second, and each report is a write to the API server. */
static void post_new_findings(struct watch_posting *watch, const json_t *findings)
{
    size_t had = json_array_size(watch->findings), index;
    json_t *finding;
    json_array_foreach(findings, index, finding)
        if (!json_find(watch->findings, "code", json_text_at(finding, "code")))
            json_array_append(watch->findings, finding);
    if (json_array_size(watch->findings) > had)
        post_findings(&watch->posting, watch->findings);
}

static int append_chunk(struct watch_posting *watch, const struct buffer *bytes, bool is_urgent,
                        struct error *err)
{
    struct chunk chunk;
    struct outbox_entry entry = { is_urgent ? ENTRY_URGENT_CHUNK : ENTRY_CHUNK,
                                  watch->posting.state->next_segment, bytes->size };
    if (chunk_open(bytes->data, bytes->size, &chunk, err) < 0 ||
        post_entry(&watch->posting, entry, bytes->data, is_urgent, err) < 0)
        return -1;
    watch->posting.state->next_segment++;
    watch->chain_ms = chunk.chain_ms;
    return 0;
}

static void post_chunk(struct watch_posting *watch, const struct segment_info *info,
                       const struct profile *profile, bool is_urgent)
{
    if (watch->is_losing ||
        atomic_load(&outbox_memory(watch->posting.outbox)->lost_chain_ms) == watch->chain_ms)
        recording_writer_restart(watch->writer);
    AUTO_BUFFER struct buffer bytes = { 0 };
    recording_write(watch->writer, info, profile, &bytes);
    struct error err;
    bool is_lost = append_chunk(watch, &bytes, is_urgent, &err) < 0;
    if (is_lost && !watch->is_losing)
        log_warning("the recording has a gap from here", "error", err.message);
    watch->is_losing = is_lost;
}

/* It never fails, since a watch goes on after a gap. */
static int post_second(void *context, const struct segment_info *info,
                       const struct profile *profile, struct error *err)
{
    (void)err;
    struct watch_posting *watch = context;
    bool has_news = detector_add(watch->detector, profile, info);
    post_chunk(watch, info, profile, has_news || *info->end_reason);
    post_new_findings(watch, info->findings);
    if (has_news) {
        size_t count = 0;
        const struct alarm *alarms = detector_alarms(watch->detector, &count);
        post_progress(&watch->posting, PROGRESS_ALARMS,
                      json_pack("{so}", "alarms", alarms_to_json(alarms, count)));
    }
    posting_note_end(&watch->posting, info->end_reason);
    return 0;
}

void watch_posting_serve(const struct posting *posting, struct record_request *request)
{
    struct watch_options options = watch_default();
    struct error ignored;
    watch_from_spec(request->spec, &options, &ignored);
    struct sysinfo machine = { 0 };
    sysinfo(&machine);
    /* The kinds that are asked for can change while it runs, so the controller chooses. */
    struct detector_config config = { ALARM_ALL_KINDS,
                                      (uint64_t)machine.totalram * machine.mem_unit };
    struct watch_posting *watch = xcalloc(1, sizeof *watch);
    *watch = (struct watch_posting){ *posting, recording_writer_new(options.keep_ms),
                                     detector_new(&config), json_array() };
    posting_serve(&watch->posting, request);
    request->on_profile = post_second;
    request->options.frequency_hz = WATCH_FREQUENCY;
    request->options.duration_ms = DURATION_UNTIL_EXIT;
}
