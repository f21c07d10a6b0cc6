#include "profilers/torch/options.h"

#include "api/step_span.h"
#include "base/buffer.h"

#include <string.h>

static const char *const detail_names[] = { "shapes", "stack", "memory", "flops" };

static struct torch_options *own(struct options *options)
{
    return (struct torch_options *)options->own[PROFILER_TORCH].bytes;
}

json_t *torch_detail_names(unsigned details)
{
    json_t *names = json_array();
    for (size_t i = 0; i < ARRAY_LENGTH(detail_names); i++)
        if (details & 1U << i)
            json_array_append_new(names, json_string(detail_names[i]));
    return names;
}

static unsigned detail_named(const char *name)
{
    for (size_t i = 0; i < ARRAY_LENGTH(detail_names); i++)
        if (strcasecmp(detail_names[i], name) == 0)
            return 1U << i;
    return 0;
}

static int parse_trace(struct options *options, const char *value, struct error *err)
{
    AUTO_FREE char *list = xstrdup(value);
    unsigned details = 0;
    char *rest = NULL;
    for (char *name = strtok_r(list, LIST_SEPARATORS, &rest); name;
         name = strtok_r(NULL, LIST_SEPARATORS, &rest)) {
        unsigned detail = detail_named(name + (*name == '+'));
        if (!detail)
            return error_invalid(
                err, "\"%.40s\" cannot be traced; choose from shapes,stack,memory,flops", name);
        details |= detail;
    }
    if (!details)
        return error_invalid(err, "the list is empty; use one such as shapes,stack");
    own(options)->details = details;
    return 0;
}

static int parse_steps(struct options *options, const char *value, struct error *err)
{
    return step_span_parse(value, &own(options)->first_step, &own(options)->last_step, err);
}

static void to_spec(const struct options *all, json_t *spec)
{
    const struct torch_options *options = torch_options(all);
    AUTO_BUFFER struct buffer names = { 0 };
    for (size_t i = 0; i < ARRAY_LENGTH(detail_names); i++)
        if (options->details & 1U << i)
            buffer_printf(&names, "%s%s", names.size ? "," : "", detail_names[i]);
    if (names.size)
        json_object_set_new(spec, "trace", json_string(names.data));
    if (options->first_step)
        json_object_set_new(spec, "steps",
                            json_textf("%u-%u", options->first_step, options->last_step));
}

static bool has_steps(const struct options *options)
{
    return torch_options(options)->first_step > 0;
}

static const struct option_row rows[] = {
    { "trace", "shapes,stack", "torch: also record shapes, stack, memory or flops", false,
      parse_trace },
    { "steps", "50-60", "torch: which optimizer steps to record", false, parse_steps },
    { 0 },
};

const struct option_set torch_option_set = { rows, to_spec, .end_the_window = has_steps };
