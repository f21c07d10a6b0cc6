#include "profilers/nsys/relay.h"

#include "api/protocol.h"
#include "base/memory.h"
#include "privilege/recording.h"
#include "profilers/nsys/record.h"

static void pass_on_armed(void *context)
{
    const struct record_request *request = context;
    if (request->on_armed)
        request->on_armed(request->context);
}

static void pass_on_start(void *context)
{
    const struct record_request *request = context;
    if (request->on_started)
        request->on_started(request->context);
}

static bool has_successor(const struct record_slice *slice)
{
    return nsys_slice_has_successor(slice->source);
}

static int pass_on_slice(void *context, const struct nsys_slice *slice, struct error *err)
{
    const struct record_request *request = context;
    struct record_slice passed = { slice->name, slice->fd, slice->size, has_successor, slice };
    return request->on_slice(request->context, &passed, err);
}

static int pass_on_end(void *context, const json_t *recording, struct error *err)
{
    const struct record_request *request = context;
    AUTO_FREE char *text = json_dumps(recording, JSON_INDENT(2));
    if (!text)
        return error_set(err, ERROR_CORRUPT, "the recording cannot be described");
    return request->on_description(request->context, RECORDING_FILE, text,
                                   json_text_at(recording, "endReason"), err);
}

static int record(const struct record_request *request, struct error *err)
{
    struct nsys_record_config config = {
        .folder = request->folder,
        .id = request->id,
        .options = request->options,
        .requested_ms = request->requested_ms,
        .without_cpu_sampling = json_true_at(request->spec, SPEC_WITHOUT_CPU_SAMPLING),
        .stop = request->stop,
        .on_armed = pass_on_armed,
        .on_started = pass_on_start,
        .on_slice = pass_on_slice,
        .on_end = pass_on_end,
        .context = (void *)request,
    };
    return nsys_record(&config, err);
}

static void confine(const struct record_request *request)
{
    (void)request;
    privilege_enter_relay();
}

const struct recorder_ops nsys_relay = { record, "podprof-slices", .confine = confine,
                                         .is_relay = true };
