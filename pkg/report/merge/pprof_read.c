#include "report/merge/pprof_read.h"

#include "base/file.h"
#include "profile/varint.h"
#include "report/merge/input.h"
#include "report/pprof_schema.h"

#include <string.h>
#include <zlib.h>

#define PPROF_FILE "profile.pb.gz"
#define SEVERAL UINT32_MAX

/* Above all that a report's limits let it write. */
enum {
    MAX_FIELD_SIZE = 1 << 18,
    MAX_ROWS = 1 << 21,
    MAX_TEXTS_MEMORY = 96 << 20,
};

struct function {
    uint32_t name, file; /* the numbers of strings */
};

struct reader {
    gzFile file;
    uint8_t *field;
    struct intern texts;
    uint32_t *strings; /* the ids of texts */
    size_t string_count, string_capacity;
    struct function *functions;
    size_t function_count, function_capacity;
};

static void reader_free(struct reader *reader)
{
    gzclose(reader->file);
    free(reader->field);
    intern_free(&reader->texts);
    free(reader->strings);
    free(reader->functions);
}

static bool read_number(gzFile file, uint64_t *value)
{
    *value = 0;
    int byte;
    for (unsigned shift = 0; shift < 64 && (byte = gzgetc(file)) >= 0; shift += 7) {
        *value |= (uint64_t)(byte & 0x7f) << shift;
        if (!(byte & 0x80))
            return true;
    }
    return false;
}

static bool add_function(struct reader *reader, size_t size)
{
    struct varint_reader in = { reader->field, reader->field + size };
    struct function function = { 0 };
    while (in.at < in.end) {
        uint64_t tag = varint_read(&in, UINT32_MAX), value = varint_read(&in, UINT32_MAX);
        if (tag == (FUNCTION_NAME << 3 | WIRE_VARINT))
            function.name = (uint32_t)value;
        else if (tag == (FUNCTION_FILENAME << 3 | WIRE_VARINT))
            function.file = (uint32_t)value;
    }
    reader->functions = array_reserve(reader->functions, &reader->function_capacity,
                                      reader->function_count + 1, sizeof function);
    reader->functions[reader->function_count++] = function;
    return !in.failed && reader->function_count < MAX_ROWS;
}

static bool add_string(struct reader *reader, size_t size)
{
    reader->field[size] = '\0';
    reader->strings = array_reserve(reader->strings, &reader->string_capacity,
                                    reader->string_count + 1, sizeof *reader->strings);
    reader->strings[reader->string_count++] =
        intern_add_text(&reader->texts, (const char *)reader->field);
    return reader->string_count < MAX_ROWS && intern_memory(&reader->texts) < MAX_TEXTS_MEMORY;
}

static bool read_fields(struct reader *reader)
{
    for (int next; (next = gzgetc(reader->file)) >= 0;) {
        uint64_t tag, size;
        if (gzungetc(next, reader->file) < 0 || !read_number(reader->file, &tag) || tag >> 3 == 0 ||
            !read_number(reader->file, &size))
            return false;
        if ((tag & 7) == WIRE_VARINT)
            continue;
        if ((tag & 7) != WIRE_BYTES || size > MAX_FIELD_SIZE ||
            gzread(reader->file, reader->field, (unsigned)size) != (int)size ||
            (tag >> 3 == PROFILE_FUNCTION && !add_function(reader, size)) ||
            (tag >> 3 == PROFILE_STRING_TABLE && !add_string(reader, size)))
            return false;
    }
    int problem = Z_OK;
    gzerror(reader->file, &problem);
    return problem == Z_OK && gzeof(reader->file) && reader->function_count > 0;
}

int pprof_read_files(const char *folder, struct function_files *out, struct error *err)
{
    AUTO_FILE FILE *file = NULL;
    if (input_open(folder, PPROF_FILE, &file, err) < 0)
        return -1;
    AUTO_CLOSE int fd = dup(fileno(file));
    AUTO(reader_free) struct reader reader = { gzdopen(fd, "r"), xcalloc(MAX_FIELD_SIZE + 1, 1) };
    if (!reader.file)
        return error_errno(err, errno, "open " PPROF_FILE);
    fd = -1;
    if (!read_fields(&reader))
        return error_invalid(err, PPROF_FILE " is damaged");

    AUTO_FREE uint32_t *files = xcalloc(reader.texts.count, sizeof *files);
    for (size_t i = 0; i < reader.function_count; i++) {
        struct function function = reader.functions[i];
        if (function.name >= reader.string_count || function.file >= reader.string_count)
            return error_invalid(err, PPROF_FILE " is damaged");
        uint32_t *known = &files[reader.strings[function.name]];
        uint32_t number = reader.strings[function.file] + 1;
        *known = *known && *known != number ? SEVERAL : number;
    }
    *out = (struct function_files){ TAKE_VALUE(reader.texts, (struct intern){ 0 }), TAKE(files) };
    return 0;
}

const char *function_files_find(const struct function_files *table, const char *name)
{
    uint32_t id = 0;
    if (!intern_find(&table->texts, name, strlen(name) + 1, &id) || table->files[id] == 0 ||
        table->files[id] == SEVERAL)
        return NULL;
    return intern_text(&table->texts, table->files[id] - 1);
}

void function_files_free(struct function_files *table)
{
    intern_free(&table->texts);
    free(table->files);
    *table = (struct function_files){ 0 };
}
