#include "formats/pprof_stacks.h"

#include "base/clock.h"
#include "base/text.h"
#include "formats/units.h"
#include "formats/unpack.h"
#include "profile/varint.h"
#include "report/pprof_schema.h"

#include <string.h>
#include <sys/param.h>

#define MAX_AMOUNT (INT64_C(1) << 60)
#define LATEST_NS INT64_C(4000000000000000000)
#define LONGEST_NS (365 * DAY_MS * MILLISECOND_NS)

enum {
    MAX_SAMPLE_TYPES = 64,
    MAX_ROWS = 1 << 23,
    MAX_INLINED = 256,
    NUMBERED_FIELDS = 16,
};

struct field {
    unsigned number;
    uint64_t value;
    struct varint_reader
        content; /* for a number, its own bytes, so that it reads as a list of one */
};

/* Messages that others refer to by their ids. */
struct table {
    struct intern ids;
    struct varint_reader *rows;
    size_t capacity;
};

struct reader {
    struct stacks *stacks;
    struct table mappings, locations, functions;
    uint32_t *strings; /* in the stacks' names */
    size_t string_count, string_capacity;
    struct varint_reader types[MAX_SAMPLE_TYPES], period_type;
    size_t type_count;
    uint64_t numbers[NUMBERED_FIELDS];
    size_t column;             /* of the value that is read */
    int64_t factor;            /* from that to an amount */
    uint32_t *location_stacks; /* each one's frames as a stack, plus one; 0 until it is needed */
    bool is_damaged;
};

static void reader_free(struct reader *reader)
{
    struct table *tables[] = { &reader->mappings, &reader->locations, &reader->functions };
    for (size_t i = 0; i < ARRAY_LENGTH(tables); i++) {
        intern_free(&tables[i]->ids);
        free(tables[i]->rows);
    }
    free(reader->strings);
    free(reader->location_stacks);
}

static bool next_field(struct reader *reader, struct varint_reader *in, struct field *field)
{
    if (in->at == in->end || reader->is_damaged)
        return false;
    uint64_t tag = varint_read(in, UINT32_MAX);
    *field = (struct field){ (unsigned)(tag >> 3), .content = { in->at } };
    size_t size = 0;
    if ((tag & 7) == WIRE_VARINT)
        field->value = varint_read(in, UINT64_MAX);
    else if ((tag & 7) == WIRE_BYTES)
        field->content.at = (const uint8_t *)varint_read_bytes(in, SIZE_MAX, &size);
    else
        varint_fail(in);
    field->content.end = in->at;
    reader->is_damaged = in->failed;
    return !in->failed;
}

static uint64_t number_in(struct reader *reader, struct varint_reader message, unsigned number)
{
    uint64_t value = 0;
    for (struct field field; next_field(reader, &message, &field);)
        value = field.number == number ? field.value : value;
    return value;
}

static uint32_t string_at(struct reader *reader, uint64_t index)
{
    reader->is_damaged |= index >= reader->string_count;
    return index < reader->string_count ? reader->strings[index] : 0;
}

/* Valid until a name is added. */
static const char *text_in(struct reader *reader, struct varint_reader message, unsigned number)
{
    return profile_string(reader->stacks->names,
                          string_at(reader, number_in(reader, message, number)));
}

/* The id is the first field of each. */
static void add_row(struct reader *reader, struct table *table, struct varint_reader message)
{
    uint64_t id = number_in(reader, message, LOCATION_ID);
    uint32_t row = intern_add(&table->ids, &id, sizeof id);
    table->rows = array_reserve(table->rows, &table->capacity, row + 1, sizeof message);
    table->rows[row] = message;
    reader->is_damaged |= row > MAX_ROWS;
}

/* An empty one if there is none such. */
static struct varint_reader find_row(const struct table *table, uint64_t id)
{
    uint32_t row;
    return intern_find(&table->ids, &id, sizeof id, &row) ? table->rows[row]
                                                          : (struct varint_reader){ 0 };
}

static void add_string(struct reader *reader, struct varint_reader bytes)
{
    AUTO_FREE char *text =
        xstrndup((const char *)bytes.at, MIN((size_t)(bytes.end - bytes.at), PROFILE_MAX_STRING));
    reader->strings = array_reserve(reader->strings, &reader->string_capacity,
                                    reader->string_count + 1, sizeof *reader->strings);
    reader->strings[reader->string_count++] = profile_add_string(reader->stacks->names, text);
    reader->is_damaged |= reader->string_count > MAX_ROWS;
}

static void read_tables(struct reader *reader, struct varint_reader in)
{
    for (struct field field; next_field(reader, &in, &field);) {
        if (field.number == PROFILE_STRING_TABLE)
            add_string(reader, field.content);
        else if (field.number == PROFILE_MAPPING)
            add_row(reader, &reader->mappings, field.content);
        else if (field.number == PROFILE_LOCATION)
            add_row(reader, &reader->locations, field.content);
        else if (field.number == PROFILE_FUNCTION)
            add_row(reader, &reader->functions, field.content);
        else if (field.number == PROFILE_SAMPLE_TYPE && reader->type_count < MAX_SAMPLE_TYPES)
            reader->types[reader->type_count++] = field.content;
        else if (field.number == PROFILE_PERIOD_TYPE)
            reader->period_type = field.content;
        else if (field.number < NUMBERED_FIELDS)
            reader->numbers[field.number] = field.value;
    }
    reader->is_damaged |= reader->type_count == 0;
}

static int64_t scaled(uint64_t value, int64_t factor)
{
    /* A comparison of two profiles has negative values. */
    return value > INT64_MAX ? 0 : (int64_t)MIN(value, (uint64_t)(MAX_AMOUNT / factor)) * factor;
}

/* As pprof does: the default type, or else the last. */
static int choose_column(struct reader *reader, struct error *err)
{
    struct stacks *stacks = reader->stacks;
    reader->column = reader->type_count - 1;
    for (size_t i = 0; i < reader->type_count; i++)
        if (number_in(reader, reader->types[i], VALUE_TYPE_TYPE) ==
            reader->numbers[PROFILE_DEFAULT_SAMPLE_TYPE])
            reader->column = i;
    const char *type = text_in(reader, reader->types[reader->column], VALUE_TYPE_TYPE);
    const char *unit = text_in(reader, reader->types[reader->column], VALUE_TYPE_UNIT);
    int64_t period_unit_ns =
        unit_nanoseconds(text_in(reader, reader->period_type, VALUE_TYPE_UNIT));
    int64_t period_ns =
        period_unit_ns ? scaled(reader->numbers[PROFILE_PERIOD], period_unit_ns) : 0;
    if (text_equal(unit, "bytes")) {
        stacks->weight = WEIGHT_BYTES;
        reader->factor = 1;
        return 0;
    }
    if (!(reader->factor = unit_nanoseconds(unit))) {
        if (!text_after(type, "sample"))
            return error_set(err, ERROR_UNSUPPORTED,
                             "it is a pprof profile of \"%.40s\", which is neither time nor memory",
                             type);
        stacks->assumes_period = period_ns == 0;
        period_ns = reader->factor = period_ns ?: STACKS_ASSUMED_PERIOD_NS;
        type = text_in(reader, reader->period_type, VALUE_TYPE_TYPE);
    }
    bool counts_waits = strstr(type, "wall") || strstr(type, "delay"); /* not a profiler */
    stacks->weight = counts_waits ? WEIGHT_THREAD_TIME : WEIGHT_CPU_TIME;
    stacks_note_amount(stacks, period_ns);
    return 0;
}

static uint32_t add_unnamed_frame(struct reader *reader, struct varint_reader location)
{
    struct varint_reader mapping =
        find_row(&reader->mappings, number_in(reader, location, LOCATION_MAPPING_ID));
    struct frame frame = { .file = string_at(reader, number_in(reader, mapping, MAPPING_FILENAME)),
                           .address = number_in(reader, location, LOCATION_ADDRESS) -
                                      number_in(reader, mapping, MAPPING_MEMORY_START) +
                                      number_in(reader, mapping, MAPPING_FILE_OFFSET) };
    return profile_add_frame(reader->stacks->names, &frame);
}

/* A location has a line for each function that was inlined there, innermost first. */
static uint32_t read_location(struct reader *reader, struct varint_reader location)
{
    uint32_t frames[MAX_INLINED];
    size_t depth = 0;
    struct varint_reader in = location;
    for (struct field field; depth < MAX_INLINED && next_field(reader, &in, &field);) {
        if (field.number != LOCATION_LINE)
            continue;
        struct varint_reader function =
            find_row(&reader->functions, number_in(reader, field.content, LINE_FUNCTION_ID));
        AUTO_FREE char *name = xstrdup(text_in(reader, function, FUNCTION_NAME));
        AUTO_FREE char *file = xstrdup(text_in(reader, function, FUNCTION_FILENAME));
        frames[depth++] = stacks_add_frame(reader->stacks, name, file,
                                           (int64_t)number_in(reader, field.content, LINE_LINE));
    }
    if (depth == 0)
        frames[depth++] = add_unnamed_frame(reader, location);
    return profile_add_stack(reader->stacks->names, frames, depth);
}

static size_t append_location(struct reader *reader, uint64_t id, uint32_t *frames, size_t depth)
{
    uint32_t row;
    if (!intern_find(&reader->locations.ids, &id, sizeof id, &row)) {
        reader->is_damaged = true;
        return depth;
    }
    if (!reader->location_stacks[row])
        reader->location_stacks[row] = read_location(reader, reader->locations.rows[row]) + 1;
    size_t count;
    const uint32_t *own =
        profile_stack(reader->stacks->names, reader->location_stacks[row] - 1, &count);
    count = MIN(count, PROFILE_MAX_DEPTH - depth);
    memcpy(frames + depth, own, count * sizeof *frames);
    return depth + count;
}

/* These are the labels that we write. */
static void read_label(struct reader *reader, struct varint_reader label, struct thread *thread,
                       uint32_t *flags)
{
    uint32_t value = string_at(reader, number_in(reader, label, LABEL_STR));
    const char *key = text_in(reader, label, LABEL_KEY);
    const char *text = profile_string(reader->stacks->names, value);
    if (!value)
        return;
    if (text_equal(key, "process"))
        thread->process_name = value;
    else if (text_equal(key, "thread"))
        thread->thread_name = value;
    else if (text_equal(key, "rank"))
        thread->rank = value;
    else if (text_equal(key, "pid"))
        thread->pid = strtoul(text, NULL, 10) & INT32_MAX;
    else if (text_equal(key, "tid"))
        thread->tid = strtoul(text, NULL, 10) & INT32_MAX;
    else if (text_equal(key, "state") && text_equal(text, "waiting"))
        *flags = SAMPLE_WAITING;
}

static int read_sample(struct reader *reader, struct varint_reader in, uint32_t *frames,
                       struct error *err)
{
    struct weighed_stack stack = { 0 };
    struct thread thread = { 0 };
    size_t depth = 0, column = 0;
    for (struct field field; next_field(reader, &in, &field);) {
        if (field.number == SAMPLE_LABEL)
            read_label(reader, field.content, &thread, &stack.flags);
        while (field.number <= SAMPLE_VALUE && field.content.at < field.content.end &&
               !field.content.failed) {
            uint64_t value = varint_read(&field.content, UINT64_MAX);
            if (field.number == SAMPLE_LOCATION_ID)
                depth = append_location(reader, value, frames, depth);
            else if (column++ == reader->column)
                stack.amount = scaled(value, reader->factor);
        }
    }
    if (depth == 0)
        frames[depth++] = stacks_add_frame(reader->stacks, "[no stack]", "", 0);
    stack.stack = profile_add_stack(reader->stacks->names, frames, depth);
    stack.thread = profile_add_thread(reader->stacks->names, &thread);
    return stacks_add(reader->stacks, stack, err);
}

int pprof_read_stacks(const char *path, struct stacks *stacks, struct error *err)
{
    AUTO_BUFFER struct buffer bytes = { 0 };
    if (unpack_whole(path, &bytes, err) < 0)
        return -1;
    const uint8_t *start = (const uint8_t *)buffer_text(&bytes);
    struct varint_reader in = { start, start + bytes.size };
    AUTO(reader_free) struct reader reader = { stacks };
    read_tables(&reader, in);
    if (!reader.is_damaged && choose_column(&reader, err) < 0)
        return -1;
    reader.location_stacks = xcalloc(reader.locations.ids.count + 1, sizeof(uint32_t));
    AUTO_FREE uint32_t *frames = xcalloc(PROFILE_MAX_DEPTH, sizeof *frames);
    for (struct field field; next_field(&reader, &in, &field);)
        if (field.number == PROFILE_SAMPLE && read_sample(&reader, field.content, frames, err) < 0)
            return -1;
    if (reader.numbers[PROFILE_TIME_NANOS] < LATEST_NS &&
        reader.numbers[PROFILE_DURATION_NANOS] < LONGEST_NS) {
        stacks->start_ns = (int64_t)reader.numbers[PROFILE_TIME_NANOS];
        stacks->duration_ns = (int64_t)reader.numbers[PROFILE_DURATION_NANOS];
    }
    return reader.is_damaged
               ? error_set(err, ERROR_CORRUPT, "it is a pprof profile that is damaged or cut off")
               : 0;
}
