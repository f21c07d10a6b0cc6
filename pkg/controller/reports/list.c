#include "controller/reports/reports.h"

#include "api/capture.h"
#include "api/recording.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "report/report.h"

#include <string.h>

/* Keys come in order, so one folder at a time is enough to hold. */
struct walk {
    int fd;
    char *folder;
    int64_t created_ms;
    uint64_t size;
    bool whole;
    bool has_raw;
    bool is_at_recordings;
};

static int write_line(int fd, json_t *line, struct error *err)
{
    json_auto_t *taken = line;
    AUTO_FREE char *text = json_dumps(taken, JSON_COMPACT);
    AUTO_FREE char *ended = xasprintf("%s\n", text);
    return file_write_fd(fd, ended, strlen(ended), err);
}

static int leave_folder(struct walk *walk, struct error *err)
{
    struct walk left = TAKE_VALUE(*walk, (struct walk){ .fd = walk->fd });
    AUTO_FREE char *folder = left.folder;
    if (!left.whole)
        return 0;
    char *name = strchr(folder, '/') + 1;
    const char *workload = strsep(&name, "/");
    return write_line(walk->fd,
                      json_pack("{ss ss ss sI sb}", "workload", workload, "name", name, "created",
                                clock_format(left.created_ms, 0).text, "sizeBytes",
                                (json_int_t)left.size, "merged", !left.has_raw),
                      err);
}

static int visit(void *context, const char *key, uint64_t size, struct error *err)
{
    struct walk *walk = context;
    /* They come last, and may be a million files. */
    walk->is_at_recordings = recording_folder_of_key(key);
    if (walk->is_at_recordings)
        return error_set(err, ERROR_EMPTY, "only recordings are left");
    int64_t created_ms = 0;
    size_t length = capture_folder_of_key(key, &created_ms);
    if (!length)
        return 0;
    AUTO_FREE char *folder = xstrndup(key, length);
    if (!text_equal(folder, walk->folder)) {
        if (leave_folder(walk, err) < 0)
            return -1;
        walk->folder = TAKE(folder);
        walk->created_ms = created_ms;
    }
    const char *file = key + length + 1;
    walk->whole = walk->whole || text_equal(file, REPORT_MANIFEST);
    if (text_after(file, REPORT_RAW_FOLDER "/"))
        walk->has_raw = true;
    else
        walk->size += size;
    return 0;
}

int reports_write_list(struct store *store, const char *namespace_name, int fd, struct error *err)
{
    struct walk walk = { .fd = fd };
    bool whole =
        (store_list(store, namespace_name, visit, &walk, err) == 0 || walk.is_at_recordings) &&
        leave_folder(&walk, err) == 0;
    free(walk.folder);
    return write_line(fd,
                      whole ? json_pack("{sb}", "end", true)
                            : json_pack("{so}", "error", json_text(err->message)),
                      err);
}
