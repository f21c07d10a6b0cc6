/* profile.pb.gz: pprof's profile.proto. */
#include "report/formats.h"

#include "base/clock.h"
#include "base/text.h"
#include "profile/label.h"
#include "profile/varint.h"
#include "report/gzip.h"
#include "report/pprof_schema.h"
#include "report/weight.h"

enum {
    ONLY_MAPPING = 1,
    BATCH_SIZE = 1 << 16,
};

struct writer {
    const struct recording *recording;
    const struct profile *names;
    struct output *output;
    struct gzip *gzip;
    struct intern strings;
    /* The profile's next fields, a message in it, and a message in that. */
    struct buffer top, message, inner;
};

static void put_number(struct buffer *to, unsigned field, uint64_t value)
{
    varint_append(to, field << 3 | WIRE_VARINT);
    varint_append(to, value);
}

/* Moves `content` into a field of `to`. */
static void put_nested(struct buffer *to, unsigned field, struct buffer *content)
{
    varint_append(to, field << 3 | WIRE_BYTES);
    varint_append_bytes(to, content->data, content->size);
    buffer_clear(content);
}

static void put_string(struct writer *writer, struct buffer *to, unsigned field, const char *text)
{
    put_number(to, field, intern_add_text(&writer->strings, text));
}

static void end_message(struct writer *writer, enum profile_field field)
{
    put_nested(&writer->top, field, &writer->message);
    if (writer->top.size >= BATCH_SIZE) {
        gzip_take(writer->gzip, &writer->top);
        output_drain(writer->output);
    }
}

static void put_value_type(struct writer *writer, enum profile_field field, const char *type,
                           const char *unit)
{
    put_string(writer, &writer->message, VALUE_TYPE_TYPE, type);
    put_string(writer, &writer->message, VALUE_TYPE_UNIT, unit);
    end_message(writer, field);
}

static void put_header(struct writer *writer)
{
    const struct segment_info *whole = &writer->recording->whole;
    const struct weight_terms *terms = weight_describe(whole->weight);
    put_value_type(writer, PROFILE_SAMPLE_TYPE, "samples", "count");
    put_value_type(writer, PROFILE_SAMPLE_TYPE, terms->pprof_type, terms->unit);
    put_value_type(writer, PROFILE_PERIOD_TYPE, terms->pprof_period_type, terms->unit);
    put_number(&writer->top, PROFILE_PERIOD, (uint64_t)whole->period);
    put_number(&writer->top, PROFILE_TIME_NANOS, (uint64_t)whole->start_ns);
    put_number(&writer->top, PROFILE_DURATION_NANOS,
               (uint64_t)(recording_seconds(writer->recording) * SECOND_NS));
    /* This tells pprof not to look for binaries to take names from. */
    put_number(&writer->message, MAPPING_ID, ONLY_MAPPING);
    put_number(&writer->message, MAPPING_HAS_FUNCTIONS, true);
    end_message(writer, PROFILE_MAPPING);
}

static void put_label(struct writer *writer, const char *key, const char *value)
{
    if (!*value)
        return;
    put_string(writer, &writer->inner, LABEL_KEY, key);
    put_string(writer, &writer->inner, LABEL_STR, value);
    put_nested(&writer->message, SAMPLE_LABEL, &writer->inner);
}

/* pprof compares a filter such as rank=3 only with numeric labels, and drops a 0 with no unit. */
static void put_numeric_label(struct writer *writer, const char *key, const char *value)
{
    uint64_t number;
    put_label(writer, key, value);
    if (!text_to_unsigned(value, UINT32_MAX, &number))
        return;
    put_string(writer, &writer->inner, LABEL_KEY, key);
    put_number(&writer->inner, LABEL_NUM, number);
    put_string(writer, &writer->inner, LABEL_NUM_UNIT, key);
    put_nested(&writer->message, SAMPLE_LABEL, &writer->inner);
}

static void put_labels(struct writer *writer, const struct tree_place *place)
{
    const struct thread *thread = profile_thread(writer->names, place->thread);
    char pid[16], tid[16];
    snprintf(pid, sizeof pid, "%u", thread->pid);
    snprintf(tid, sizeof tid, "%u", thread->tid);
    put_label(writer, "process", profile_string(writer->names, thread->process_name));
    put_numeric_label(writer, "pid", pid);
    put_label(writer, "thread", profile_string(writer->names, thread->thread_name));
    put_numeric_label(writer, "tid", tid);
    put_numeric_label(writer, "rank", profile_string(writer->names, thread->rank));
    if (writer->recording->whole.weight == WEIGHT_THREAD_TIME)
        put_label(writer, "state", place->waiting ? "waiting" : "running");
}

/* Ids start at 1 in pprof. */
static void put_samples(struct writer *writer)
{
    const struct tree *tree = &writer->recording->tally.tree;
    AUTO_FREE struct tree_cell *cells = tree_sorted_cells(tree);
    AUTO_FREE uint32_t *path = xcalloc(PROFILE_MAX_DEPTH, sizeof *path);
    uint64_t weight = 0;
    for (size_t i = 0; i < tree->places.count; i++) {
        const struct tree_place *place = &cells[i].place, *next = &cells[i + 1].place;
        weight += cells[i].weight;
        if (i + 1 < tree->places.count && next->node == place->node &&
            next->thread == place->thread && next->waiting == place->waiting)
            continue;
        size_t depth = tree_path(tree, place->node, path);
        for (size_t level = 0; level < depth; level++)
            varint_append(&writer->inner, path[level] + 1);
        put_nested(&writer->message, SAMPLE_LOCATION_ID, &writer->inner);
        put_number(&writer->message, SAMPLE_VALUE, weight);
        put_number(&writer->message, SAMPLE_VALUE,
                   (uint64_t)weight_total(weight, writer->recording->whole.period));
        put_labels(writer, place);
        end_message(writer, PROFILE_SAMPLE);
        weight = 0;
    }
}

static void put_frame(struct writer *writer, uint32_t id)
{
    const struct frame *frame = profile_frame(writer->names, id);
    uint32_t function = writer->recording->tally.frames[id].function;
    put_number(&writer->message, LOCATION_ID, id + 1);
    put_number(&writer->message, LOCATION_MAPPING_ID, ONLY_MAPPING);
    put_number(&writer->inner, LINE_FUNCTION_ID, function + 1);
    put_number(&writer->inner, LINE_LINE, frame->line);
    put_nested(&writer->message, LOCATION_LINE, &writer->inner);
    end_message(writer, PROFILE_LOCATION);
    if (function != id)
        return;
    /* pprof merges functions by name, and Python has many a "forward". */
    AUTO_FREE char *name = label_frame(writer->names, id);
    label_flatten(name);
    put_number(&writer->message, FUNCTION_ID, id + 1);
    put_string(writer, &writer->message, FUNCTION_NAME, name);
    put_string(writer, &writer->message, FUNCTION_FILENAME,
               profile_string(writer->names, frame->file));
    end_message(writer, PROFILE_FUNCTION);
}

void pprof_write(const struct report *report, struct output *output)
{
    struct writer writer = {
        .recording = report->recording,
        .names = report->recording->tally.names,
        .output = output,
        .gzip = gzip_new(&output->pending),
    };
    intern_add_text(&writer.strings, "");
    put_header(&writer);
    put_samples(&writer);
    for (uint32_t id = 0; id < profile_frame_count(writer.names); id++)
        put_frame(&writer, id);
    for (uint32_t id = 0; id < writer.strings.count; id++) {
        buffer_append_text(&writer.message, intern_text(&writer.strings, id));
        end_message(&writer, PROFILE_STRING_TABLE);
    }
    gzip_take(writer.gzip, &writer.top);
    gzip_finish(writer.gzip);
    intern_free(&writer.strings);
    buffer_free(&writer.top);
    buffer_free(&writer.message);
    buffer_free(&writer.inner);
}
