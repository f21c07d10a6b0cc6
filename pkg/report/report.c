#include "report/report.h"

#include "base/clock.h"
#include "base/file.h"
#include "report/formats.h"

static const struct format {
    const char *name;
    void (*write)(const struct report *report, struct output *output);
    bool needs_stacks;
} formats[] = {
    { "stacks.folded", folded_write, true },
    { "profile.pb.gz", pprof_write, true },
    { REPORT_SUMMARY, summary_write, false },
    { REPORT_PAGE, page_write, false },
};

static int remove_file(const char *path, struct error *err)
{
    return unlink(path) < 0 && errno != ENOENT ? error_errno(err, errno, "remove %s", path) : 0;
}

static int write_format(const struct format *format, const struct report *report,
                        const char *folder, json_t *files, struct error *err)
{
    AUTO_FREE char *path = xasprintf("%s/%s", folder, format->name);
    if (format->needs_stacks && (report->omits_stacks || report->recording->tally.samples == 0))
        return remove_file(path, err); /* an earlier report's */
    AUTO(output_free) struct output output = { 0 };
    if (output_open(&output, path, err) < 0)
        return -1;
    format->write(report, &output);
    return output_finish(&output, files, err);
}

static int write_manifest(const char *path, const struct recording *recording, json_t *files,
                          struct error *err)
{
    json_auto_t *versions = json_copy(recording->versions);
    json_object_set_new(versions, "converter", json_string(PODPROF_VERSION));
    json_auto_t *manifest = json_pack("{si ss sO sO sO}", "formatVersion", REPORT_FORMAT_VERSION,
                                      "created", clock_format(clock_wall_ms(), 0).text, "source",
                                      recording->source, "versions", versions, "files", files);
    AUTO_FREE char *dumped = json_dumps(manifest, JSON_INDENT(2));
    AUTO_BUFFER struct buffer text = { 0 };
    buffer_printf(&text, "%s\n", dumped);
    return file_write(path, text.data, text.size, err);
}

int report_begin(const char *folder, struct error *err)
{
    AUTO_FREE char *manifest = xasprintf("%s/" REPORT_MANIFEST, folder);
    return file_make_folders(folder, err) < 0 ? -1 : remove_file(manifest, err);
}

int report_finish(const struct report *report, const char *folder, json_t *files, struct error *err)
{
    for (size_t i = 0; i < ARRAY_LENGTH(formats); i++)
        if (write_format(&formats[i], report, folder, files, err) < 0)
            return -1;
    AUTO_FREE char *manifest = xasprintf("%s/" REPORT_MANIFEST, folder);
    return write_manifest(manifest, report->recording, files, err);
}

int report_convert(const char *input, const char *output_folder, struct error *err)
{
    AUTO(recording_free) struct recording recording;
    AUTO(observations_free) struct observations observations;
    recording_init(&recording);
    observations_init(&observations);
    recording.observations = &observations;
    recording.wants_parts = true;
    if (recording_read(input, &recording, err) < 0 || report_begin(output_folder, err) < 0)
        return -1;
    observations_finish(&observations);
    /* Another tool's stacks have no times, no waits and no account to find causes in. */
    if (json_at(recording.source, REPORT_SOURCE_FILE))
        recording.observations = NULL;
    folded_limit(&recording.tally);
    recording_assess(&recording);
    json_auto_t *summary = summary_new(&recording);
    json_auto_t *files = json_array();
    return report_finish(&(struct report){ &recording, summary }, output_folder, files, err);
}
