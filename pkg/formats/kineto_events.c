#include "formats/kineto_events.h"

#include "formats/json_stream.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

enum {
    MAX_TEXT_BYTES = 16 << 10,
    MAX_SHAPES_BYTES = 200,
    MAX_DEVICES = 1024,
    MICROSECONDS = 3, /* as a power of ten, in nanoseconds */
};

/* The depths of values. */
enum {
    IN_TRACE = 1,
    IN_SECTION,
    IN_EVENT,
    IN_ARGUMENTS,
};

enum key {
    KEY_EVENTS = 1,
    KEY_DEVICES,
    KEY_DISTRIBUTED,
    KEY_BASE_TIME,
    KEY_HOST,
    KEY_RANK,
    KEY_WORLD_SIZE,
    KEY_ID,
    KEY_PHASE,
    KEY_CATEGORY,
    KEY_NAME,
    KEY_PID,
    KEY_TID,
    KEY_START,
    KEY_DURATION,
    KEY_ARGUMENTS,
    KEY_DEVICE,
    KEY_STREAM,
    KEY_CORRELATION,
    KEY_BYTES,
    KEY_SHAPES,
    KEY_OLD_SHAPES,
    KEY_COLLECTIVE,
    KEY_ELEMENTS,
    KEY_GROUP_SIZE,
    KEY_ELEMENT_TYPE,
};

static const char *const keys[] = {
    [KEY_EVENTS] = "traceEvents",
    [KEY_DEVICES] = "deviceProperties",
    [KEY_DISTRIBUTED] = "distributedInfo",
    [KEY_BASE_TIME] = "baseTimeNanoseconds",
    [KEY_HOST] = "host_name",
    [KEY_RANK] = "rank",
    [KEY_WORLD_SIZE] = "world_size",
    [KEY_ID] = "id",
    [KEY_PHASE] = "ph",
    [KEY_CATEGORY] = "cat",
    [KEY_NAME] = "name",
    [KEY_PID] = "pid",
    [KEY_TID] = "tid",
    [KEY_START] = "ts",
    [KEY_DURATION] = "dur",
    [KEY_ARGUMENTS] = "args",
    [KEY_DEVICE] = "device",
    [KEY_STREAM] = "stream",
    [KEY_CORRELATION] = "correlation",
    [KEY_BYTES] = "bytes",
    [KEY_SHAPES] = "Input Dims",
    [KEY_OLD_SHAPES] = "Input dims",
    [KEY_COLLECTIVE] = "Collective name",
    [KEY_ELEMENTS] = "In msg nelems",
    [KEY_GROUP_SIZE] = "Group size",
    [KEY_ELEMENT_TYPE] = "dtype",
};

/* The capitalised ones are of old versions. */
static const struct {
    const char *name;
    enum kineto_category category;
} categories[] = {
    { "cpu_op", KINETO_OPERATOR },
    { "ac2g", KINETO_OTHER },
    { "cuda_runtime", KINETO_CUDA_CALL },
    { "python_function", KINETO_PYTHON },
    { "kernel", KINETO_KERNEL },
    { "user_annotation", KINETO_ANNOTATION },
    { "cuda_driver", KINETO_CUDA_CALL },
    { "gpu_memcpy", KINETO_COPY },
    { "gpu_memset", KINETO_MEMSET },
    { "Operator", KINETO_OPERATOR },
    { "Runtime", KINETO_CUDA_CALL },
    { "Kernel", KINETO_KERNEL },
    { "Memcpy", KINETO_COPY },
    { "Memset", KINETO_MEMSET },
};

struct reader {
    struct kineto_header *header;
    struct kineto_event event;
    bool (*take)(void *context, const struct kineto_event *event);
    void *context;
};

static void set_text(struct buffer *text, const struct json_value *value)
{
    buffer_clear(text);
    buffer_append(text, value->text, MIN(value->size, MAX_TEXT_BYTES));
}

static enum kineto_category category_of(const struct json_value *value)
{
    for (size_t i = 0; i < ARRAY_LENGTH(categories); i++)
        if (value->size && *value->text == *categories[i].name &&
            json_value_is(value, categories[i].name))
            return categories[i].category;
    return KINETO_OTHER;
}

static void read_field(struct kineto_event *event, const struct json_value *value)
{
    struct kineto_numbers *is = &event->is;
    switch (value->keys[IN_EVENT - 1]) {
    case KEY_PHASE:
        is->is_span = json_value_is(value, "X");
        if (json_value_is(value, "M"))
            is->category = KINETO_METADATA;
        break;
    case KEY_CATEGORY:
        is->category = is->category ?: category_of(value);
        break;
    case KEY_NAME:
        set_text(&event->name, value);
        break;
    case KEY_PID:
        is->pid = json_value_scaled(value, 0);
        break;
    case KEY_TID:
        is->tid = json_value_scaled(value, 0);
        break;
    case KEY_START:
        is->start_ns = json_value_scaled(value, MICROSECONDS);
        break;
    case KEY_DURATION:
        is->duration_ns = json_value_scaled(value, MICROSECONDS);
        break;
    default:
        break;
    }
}

static void append_shapes(struct buffer *shapes, const struct json_value *value)
{
    if (shapes->size > MAX_SHAPES_BYTES)
        return;
    if (value->token != TOKEN_CLOSE && shapes->size && shapes->data[shapes->size - 1] != '[')
        buffer_append(shapes, ", ", 2);
    if (value->token == TOKEN_OPEN || value->token == TOKEN_CLOSE)
        buffer_append(shapes, value->token == TOKEN_OPEN ? "[" : "]", 1);
    else
        buffer_append(shapes, value->text, MIN(value->size, MAX_SHAPES_BYTES));
    if (shapes->size > MAX_SHAPES_BYTES)
        buffer_append_text(shapes, "…");
}

static void read_argument(struct kineto_event *event, const struct json_value *value)
{
    struct kineto_numbers *is = &event->is;
    switch (value->keys[IN_ARGUMENTS - 1]) {
    case KEY_SHAPES:
    case KEY_OLD_SHAPES:
        append_shapes(&event->shapes, value);
        break;
    case KEY_NAME:
        set_text(&event->label, value);
        break;
    case KEY_DEVICE:
        is->device = json_value_scaled(value, 0);
        is->has_device = true;
        break;
    case KEY_STREAM:
        is->stream = json_value_scaled(value, 0);
        is->has_stream = true;
        break;
    case KEY_CORRELATION:
        is->correlation = json_value_scaled(value, 0);
        break;
    case KEY_BYTES:
        is->bytes = json_value_scaled(value, 0);
        break;
    case KEY_COLLECTIVE:
        set_text(&event->collective, value);
        break;
    case KEY_ELEMENTS:
        is->elements = json_value_scaled(value, 0);
        break;
    case KEY_GROUP_SIZE:
        is->group_size = json_value_scaled(value, 0);
        break;
    case KEY_ELEMENT_TYPE:
        set_text(&event->element_type, value);
        break;
    default:
        break;
    }
}

static void for_each_text(struct kineto_event *event, void (*act)(struct buffer *))
{
    struct buffer *texts[] = { &event->name, &event->label, &event->shapes, &event->collective,
                               &event->element_type };
    for (size_t i = 0; i < ARRAY_LENGTH(texts); i++)
        act(texts[i]);
}

static void clear_event(struct kineto_event *event)
{
    event->is = (struct kineto_numbers){ 0 };
    for_each_text(event, buffer_clear);
}

static bool visit_event(struct reader *reader, const struct json_value *value)
{
    struct kineto_event *event = &reader->event;
    if (value->depth == IN_EVENT)
        read_field(event, value);
    else if (value->depth > IN_EVENT && value->keys[IN_EVENT - 1] == KEY_ARGUMENTS)
        read_argument(event, value);
    else if (value->depth == IN_SECTION && value->token == TOKEN_OPEN)
        clear_event(event);
    else if (value->depth == IN_SECTION && value->token == TOKEN_CLOSE)
        return reader->take(reader->context, event);
    return reader->take != NULL;
}

/* A device has a name and a number, as an event has, so it is read into one. */
static void visit_device(struct reader *reader, const struct json_value *value)
{
    struct kineto_event *device = &reader->event;
    if (value->depth == IN_EVENT && value->keys[IN_EVENT - 1] == KEY_ID)
        device->is.device = json_value_scaled(value, 0);
    else if (value->depth == IN_EVENT)
        read_field(device, value);
    if (value->depth != IN_SECTION || value->token != TOKEN_CLOSE ||
        json_object_size(reader->header->devices) == MAX_DEVICES)
        return;
    AUTO_FREE char *number = xasprintf("%" PRId64, device->is.device);
    json_object_set_new(reader->header->devices, number, json_text(buffer_text(&device->name)));
}

static bool visit(void *context, const struct json_value *value)
{
    struct reader *reader = context;
    struct kineto_header *header = reader->header;
    enum key section = value->depth >= IN_TRACE ? value->keys[0] : 0;
    enum key field = value->depth == IN_SECTION ? value->keys[1] : 0;
    if (section == KEY_EVENTS)
        return visit_event(reader, value);
    if (section == KEY_DEVICES)
        visit_device(reader, value);
    else if (section == KEY_BASE_TIME)
        header->base_ns = json_value_scaled(value, 0);
    else if (section == KEY_HOST)
        set_text(&header->host, value);
    else if (section == KEY_DISTRIBUTED && field == KEY_RANK && value->token == TOKEN_NUMBER)
        header->rank = MAX(MIN(json_value_scaled(value, 0), INT32_MAX), -1);
    else if (section == KEY_DISTRIBUTED && field == KEY_WORLD_SIZE)
        header->world_size = json_value_scaled(value, 0);
    return true;
}

void kineto_header_free(struct kineto_header *header)
{
    buffer_free(&header->host);
    json_decref(header->devices);
}

int kineto_read_events(const char *path, struct kineto_header *header,
                       bool (*take)(void *context, const struct kineto_event *event), void *context,
                       struct error *err)
{
    *header = (struct kineto_header){ .rank = -1, .devices = json_object() };
    struct reader reader = { header, .take = take, .context = context };
    int result = json_stream_read(
        path, &(struct json_reader){ keys, ARRAY_LENGTH(keys), visit, &reader }, err);
    for_each_text(&reader.event, buffer_free);
    return result;
}
