#include "profilers/sampled/record.h"

#include "api/protocol.h"
#include "base/text.h"
#include "privilege/recording.h"
#include "sampler/sampler.h"

static int record(const struct record_request *request, struct error *err)
{
    struct sampler_config config = {
        .options = request->options,
        .target = { request->pid, request->pid ? NULL : request->options.container },
        .target_awaits_exec = request->awaits_exec,
        .requested_ms = request->requested_ms,
        .memory_limit_bytes = request->memory_limit_bytes,
        .room = request->room,
        .stop = request->stop,
        .on_armed = request->on_armed,
        .on_started = request->on_started,
        .on_segment = request->on_segment,
        .on_profile = request->on_profile,
        .context = request->context,
    };
    return sampler_record(&config, err);
}

static void confine(const struct record_request *request)
{
    privilege_enter_sampler(text_equal(request->id, FIRST_ORDER_ID), request->stop);
}

const struct recorder_ops sampled_recorder = { record, "podprof-record", .confine = confine };
