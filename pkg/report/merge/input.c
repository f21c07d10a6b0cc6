#include "report/merge/input.h"

#include "base/file.h"
#include "report/report.h"

#include <fcntl.h>
#include <math.h>
#include <stdbool.h>
#include <string.h>
#include <sys/stat.h>

enum {
    MAX_JSON_SIZE = 16 << 20,
    /* Jansson takes up to 250 bytes for a value, however short it is in the file. */
    MAX_JSON_VALUES = 400000,
    MAX_LINE_SIZE = 16 << 20,
};

int input_open(const char *folder, const char *name, FILE **out, struct error *err)
{
    AUTO_FREE char *path = xasprintf("%s/%s", folder, name);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return error_errno(err, errno, "open %s", name);
    if (!S_ISREG(status.st_mode))
        return error_invalid(err, "%s is not a regular file", name);
    if (!(*out = fdopen(fd, "r")))
        return error_errno(err, errno, "open %s", name);
    fd = -1;
    return 0;
}

int input_check_whole(const char *folder, const char *name, FILE *file, struct error *err)
{
    json_auto_t *manifest = NULL;
    struct error ignored;
    struct stat status;
    if (input_json(folder, REPORT_MANIFEST, &manifest, &ignored) < 0 ||
        fstat(fileno(file), &status) < 0)
        return 0;
    long long listed = json_integer_at(json_find(json_at(manifest, "files"), "name", name), "size");
    /* An editor may have dropped the last line's end. */
    if (status.st_size + 1 >= listed)
        return 0;
    return error_set(err, ERROR_CORRUPT, "%s is cut short: it has %lld of its %lld bytes", name,
                     (long long)status.st_size, listed);
}

char *input_last_cell(char *cell)
{
    if (*cell != '"')
        return cell;
    char *to = cell;
    for (const char *at = cell + 1; *at && (*at != '"' || *++at == '"'); at++)
        *to++ = *at;
    *to = '\0';
    return cell;
}

int input_line(FILE *file, struct buffer *line, struct error *err)
{
    buffer_clear(line);
    int next = 0;
    while (next != '\n' && next != EOF) {
        char piece[4096];
        size_t length = 0;
        while (length < sizeof piece && (next = getc_unlocked(file)) != '\n' && next != EOF)
            piece[length++] = (char)next;
        if (memchr(piece, '\0', length))
            return error_invalid(err, "a line holds a NUL byte");
        if (line->size + length > MAX_LINE_SIZE)
            return error_invalid(err, "a line is longer than %d MiB", MAX_LINE_SIZE >> 20);
        buffer_append(line, piece, length);
    }
    if (next == EOF)
        return ferror(file) ? error_errno(err, errno, "read") : line->size > 0;
    if (line->size > 0 && line->data[line->size - 1] == '\r')
        line->data[--line->size] = '\0';
    return 1;
}

static size_t count_values(const char *json)
{
    size_t count = 0;
    for (bool in_text = false; *json; json++) {
        if (*json == '\\' && json[1])
            json++;
        else if (*json == '"')
            in_text = !in_text;
        else
            count += !in_text && (*json == ',' || *json == '[' || *json == '{');
    }
    return count;
}

int input_json(const char *folder, const char *name, json_t **out, struct error *err)
{
    AUTO_FILE FILE *file = NULL;
    AUTO_BUFFER struct buffer text = { 0 };
    json_auto_t *object = NULL;
    if (input_open(folder, name, &file, err) < 0)
        return -1;
    if (file_read_fd(fileno(file), MAX_JSON_SIZE, &text, err) < 0)
        return error_wrap(err, "%s", name);
    if (count_values(buffer_text(&text)) > MAX_JSON_VALUES)
        return error_set(err, ERROR_TOO_LARGE, "%s has more than %d values", name, MAX_JSON_VALUES);
    if (json_parse_object(buffer_text(&text), text.size, &object, err) < 0)
        return error_wrap(err, "%s", name);
    if (json_integer_at(object, "formatVersion") > REPORT_FORMAT_VERSION)
        return error_set(err, ERROR_UNSUPPORTED,
                         "%s has a format version newer than %d: upgrade podprof", name,
                         REPORT_FORMAT_VERSION);
    *out = TAKE(object);
    return 0;
}

int input_check_apart(const char *folder, const char *output_folder, struct error *err)
{
    struct stat input, output;
    if (stat(folder, &input) == 0 && stat(output_folder, &output) == 0 &&
        input.st_dev == output.st_dev && input.st_ino == output.st_ino)
        return error_invalid(err, "%s is one of the inputs; choose another folder for the output",
                             output_folder);
    return 0;
}

double input_number(const json_t *value, double max)
{
    return fmin(fmax(json_number_value(value), 0), max);
}
