#include "report/destination.h"

#include "base/file.h"
#include "base/text.h"
#include "report/files.h"
#include "report/merge/input.h"
#include "report/recording.h"

#include <string.h>

/* Ours begin with their version, even if they are cut off. */
static bool is_foreign(const char *folder, const char *name)
{
    AUTO_FILE FILE *file = NULL;
    struct error ignored;
    if (input_open(folder, name, &file, &ignored) < 0)
        return false;
    char head[BUFSIZ] = "";
    size_t size = fread(head, 1, sizeof head - 1, file);
    return size > 0 && !strstr(head, "\"formatVersion\"");
}

int destination_check(const char *folder, struct error *err)
{
    static const char *const names[] = { REPORT_SUMMARY, REPORT_MANIFEST };
    for (size_t i = 0; i < ARRAY_LENGTH(names); i++)
        if (is_foreign(folder, names[i]))
            return error_set(err, ERROR_EXISTS,
                             "%s/%s is not a report's, and would be replaced; give another folder "
                             "with -o",
                             folder, names[i]);
    return 0;
}

/* The folder's raw/, or NULL if it has none, or the input is or lies in that. */
static char *other_raw(const char *folder, const char *input)
{
    AUTO_FREE char *path = xasprintf("%s/" REPORT_RAW_FOLDER, folder);
    AUTO_FREE char *raw = realpath(path, NULL);
    AUTO_FREE char *input_raw = input ? recording_raw_path(input) : NULL;
    AUTO_FREE char *read = input_raw ? realpath(input_raw, NULL) : NULL;
    const char *rest = raw ? text_after(read, raw) : NULL;
    return raw && !(rest && (!*rest || *rest == '/')) ? TAKE(path) : NULL;
}

static bool is_imported(const char *raw)
{
    json_auto_t *context = NULL;
    struct error ignored;
    return input_json(raw, REPORT_CONTEXT, &context, &ignored) == 0 &&
           json_at(context, "source", REPORT_SOURCE_FILE);
}

int destination_check_raw(const char *folder, const char *input, struct error *err)
{
    AUTO_FREE char *raw = other_raw(folder, input);
    if (raw && !is_imported(raw))
        return error_set(err, ERROR_EXISTS,
                         "%s holds another capture; remove it, or give another folder with -o",
                         raw);
    return destination_check(folder, err);
}

int destination_drop_import(const char *folder, const char *input, struct error *err)
{
    AUTO_FREE char *raw = other_raw(folder, input);
    return raw && is_imported(raw) ? file_remove_tree(raw, err) : 0;
}
