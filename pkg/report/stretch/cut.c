/* Copies a stretch of a recording on disk into a raw folder of its own. */
#include "report/stretch.h"

#include "base/file.h"
#include "diagnose/finding.h"
#include "profile/pack.h"
#include "report/recording.h"
#include "report/report.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

enum {
    SEGMENTS_PER_PACK = 256,
};

struct cut {
    const struct stretch_spec *spec;
    const char *folder;
    struct coverage coverage;
    struct buffer segments[SEGMENTS_PER_PACK];
    uint32_t first, count;
    bool has_failed;
    struct error failure;
};

static void write_pack(struct cut *cut)
{
    if (cut->count == 0)
        return;
    struct segment_range range = { cut->first, cut->first + cut->count - 1 };
    AUTO_BUFFER struct buffer pack = { 0 };
    pack_encode(range, cut->segments, &pack);
    AUTO_FREE char *name = pack_file_name(range), *path = xasprintf("%s/%s", cut->folder, name);
    cut->has_failed = cut->has_failed || file_write(path, pack.data, pack.size, &cut->failure) < 0;
    for (cut->first += cut->count; cut->count > 0;)
        buffer_free(&cut->segments[--cut->count]);
}

static int take_segment(void *context, struct profile *segment, const struct segment_info *info,
                        struct error *err)
{
    (void)err;
    struct cut *cut = context;
    struct segment_info copy = *info;
    copy.number = cut->first + cut->count;
    coverage_add(&cut->coverage, cut->spec, info);
    segment_encode(&copy, segment, &cut->segments[cut->count++]);
    if (cut->count == SEGMENTS_PER_PACK)
        write_pack(cut);
    return 0;
}

/* A new object if there is none that can be read. */
static json_t *read_context(const char *raw_folder)
{
    AUTO(recording_free) struct recording ignored;
    recording_init(&ignored);
    AUTO_CLOSE int fd = open(raw_folder, O_DIRECTORY | O_CLOEXEC);
    json_t *context = fd < 0 ? NULL : recording_describe(&ignored, fd, REPORT_CONTEXT);
    return context ?: json_pack("{si}", "formatVersion", REPORT_FORMAT_VERSION);
}

static int write_context(const struct cut *cut, const char *input,
                         const struct recording *recording, struct error *err)
{
    AUTO_FREE char *raw = recording_raw_path(input);
    json_auto_t *context = read_context(raw);
    stretch_spec_write(cut->spec, context);
    /* These are of the whole recording's end. */
    json_object_del(context, "partial");
    if (cut->coverage.later_ms) {
        json_object_del(context, "exit");
        json_object_del(context, "endReason");
        json_object_del(context, "targetEndedAt");
        json_object_del(json_at(context, "source"), "exitCode");
    }
    json_t *findings = json_array();
    findings_merge(findings, json_at(context, "findings"));
    if (recording->damaged.count > 0)
        findings_add(findings, "SegmentsDamaged", "Part of the recording is unreadable (%s).",
                     recording->first_damage.message);
    json_object_set_new(context, "findings", findings);
    AUTO_FREE char *text = json_dumps(context, JSON_INDENT(2));
    AUTO_FREE char *path = xasprintf("%s/" REPORT_CONTEXT, cut->folder);
    return file_write(path, text, strlen(text), err);
}

static int copy_stretch(const char *input, const struct stretch_spec *spec, const char *folder,
                        struct error *err)
{
    struct cut cut = { spec, folder };
    struct time_range needed = stretch_needed(spec);
    AUTO(recording_free) struct recording recording;
    recording_init(&recording);
    recording.stretch = stretch_spec_new(needed.from_ms, needed.to_ms, NULL);
    recording.divert = take_segment;
    recording.divert_context = &cut;
    int result = recording_read(input, &recording, err);
    write_pack(&cut);
    if (result < 0)
        return -1;
    if (cut.has_failed) {
        *err = cut.failure;
        return -1;
    }
    cut.coverage.earlier_ms = cut.coverage.earlier_ms ?: recording.coverage.earlier_ms;
    cut.coverage.later_ms = recording.coverage.later_ms;
    if (cut.coverage.first_ms)
        return write_context(&cut, input, &recording, err);
    AUTO_FREE char *why = coverage_explain_empty(&cut.coverage, spec);
    return error_set(err, ERROR_EMPTY, "%s", why);
}

/* Only another stretch may be replaced: any other raw folder is the sole copy of its data. */
static int check_replaceable(const char *input, const char *raw, struct error *err)
{
    AUTO_FREE char *source = recording_raw_path(input);
    struct stat from, to;
    if (stat(raw, &to) < 0)
        return 0;
    json_auto_t *context = read_context(raw);
    bool is_input =
        stat(source, &from) == 0 && from.st_dev == to.st_dev && from.st_ino == to.st_ino;
    if (is_input || !json_at(context, "stretch"))
        return error_set(err, ERROR_EXISTS,
                         "%s holds a recording, which the stretch would replace; choose another "
                         "folder for the output",
                         raw);
    return 0;
}

int report_convert_stretch(const char *input, const struct stretch_spec *spec,
                           const char *output_folder, struct error *err)
{
    AUTO_FREE char *raw = xasprintf("%s/" REPORT_RAW_FOLDER, output_folder);
    AUTO_FREE char *draft = xasprintf("%s.%d", raw, getpid());
    bool is_new = access(output_folder, F_OK) < 0;
    if (check_replaceable(input, raw, err) < 0 || file_make_folders(draft, err) < 0)
        return -1;
    if (copy_stretch(input, spec, draft, err) < 0 || file_remove_tree(raw, err) < 0) {
        struct error ignored;
        file_remove_tree(draft, &ignored);
        if (is_new)
            rmdir(output_folder);
        return -1;
    }
    if (rename(draft, raw) < 0)
        return error_errno(err, errno, "create %s", raw);
    return report_convert(raw, output_folder, err);
}
