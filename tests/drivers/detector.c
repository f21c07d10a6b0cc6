/* Plays a recording to the detector, and prints its alarms and its steps a second.
 * Usage: detector RAW_FOLDER [MACHINE_MEMORY_BYTES] */
#include "watch/detector.h"

#include "report/recording.h"
#include "watch/rhythm.h"

#include <stdio.h>

struct player {
    struct detector *detector;
    struct rhythm *rhythm;
    int changes;
};

static int play(void *context, struct profile *segment, const struct segment_info *info,
                struct error *err)
{
    (void)err;
    struct player *player = context;
    player->changes += detector_add(player->detector, segment, info);
    rhythm_add(player->rhythm, segment, info);
    return 0;
}

int main(int argc, char **argv)
{
    if (argc < 2)
        return 2;
    struct detector_config config = { ALARM_ALL_KINDS, argc > 2 ? strtoull(argv[2], NULL, 10) : 0 };
    struct player player = { detector_new(&config), rhythm_new() };
    AUTO(recording_free) struct recording recording;
    recording_init(&recording);
    recording.divert = play;
    recording.divert_context = &player;
    struct error err;
    int result = recording_read(argv[1], &recording, &err);
    if (result < 0)
        fprintf(stderr, "%s\n", err.message);
    AUTO_FREE char *raw = recording_raw_path(argv[1]), *path = xasprintf("%s/context.json", raw);
    json_auto_t *context = json_load_file(path, 0, NULL);
    if (json_integer_at(context, "exit", "code") && !json_at(context, "exit", "reason"))
        detector_add_crash(player.detector, (int)json_integer_at(context, "exit", "code"));
    size_t count;
    const struct alarm *alarms = detector_alarms(player.detector, &count);
    json_auto_t *answer = json_pack("{so so* si sf}", "alarms", alarms_to_json(alarms, count),
                                    "steps", rhythm_steps(player.rhythm), "changes", player.changes,
                                    "seconds", recording_seconds(&recording));
    json_dumpf(answer, stdout, JSON_INDENT(1));
    detector_free(player.detector);
    rhythm_free(player.rhythm);
    return result < 0;
}
