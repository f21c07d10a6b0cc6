/* The input is lines of NAME=VALUE. What they set must print, and parse back the same from a
 * Capture's spec, from annotations and from flags. */
#include "../target.h"
#include "api/annotations.h"
#include "cli/profile_flags.h"

#include <getopt.h>
#include <regex.h>

static void seed(struct inputs *seeds)
{
    AUTO_BUFFER struct buffer all = { 0 };
    const struct option_row *row;
    for (size_t i = 0; (row = option_at(i)); i++) {
        AUTO_FREE char *line = xasprintf("%s=%s\n", row->name, row->example);
        buffer_append_text(&all, option_is_repeated(i) ? "" : line);
        inputs_add_text(seeds, line);
    }
    buffer_append_text(&all, "profile=nsys\n");
    inputs_add_text(seeds, all.data);
    inputs_add_text(seeds, "profile=torch\ntrace=shapes,stack\nsteps=50-60");
    inputs_add_text(seeds, "duration=1.5m\ndelay=1h 2 min\nfrequency=99 Hz\npods=0, 4-7,");
    inputs_add_text(seeds, "process=^(python[0-9.]*|a{2,3})+ .*\\b[[:alpha:]]?$");
}

static bool set_all(const struct buffer *input, struct options *options)
{
    AUTO_FREE char *text = text_valid_utf8(input->data, input->size);
    for (char *rest = text, *value; (value = strsep(&rest, "\n")) && *value;) {
        const char *name = strsep(&value, "=");
        struct options before = *options;
        struct error err = { 0 };
        if (options_set(options, name, value, &err) == 0)
            continue;
        json_auto_t *old = options_to_spec(&before), *new = options_to_spec(options);
        REQUIRE(*err.message && json_equal(old, new));
        return false;
    }
    struct error err;
    return options_check(options, &err) == 0;
}

static void require_same(const json_t *spec, const struct options *options)
{
    json_auto_t *again = options_to_spec(options);
    REQUIRE(json_equal(spec, again));
}

/* NULL if the spec leaves the option out. */
static char *value_in(const json_t *spec, const struct option_row *row)
{
    const json_t *field = json_at(spec, row->field ? row->field : row->name);
    return json_is_string(field) ? xstrdup(json_string_value(field))
                                 : json_dumps(field, JSON_ENCODE_ANY);
}

static void check_annotations(const json_t *spec)
{
    json_t *annotations = json_object();
    const struct option_row *row;
    for (size_t i = 0; (row = option_at(i)); i++) {
        AUTO_FREE char *key = xasprintf(ANNOTATION_PREFIX "%s", row->name);
        AUTO_FREE char *value = value_in(spec, row);
        json_object_set_new(annotations, key, json_string(value));
    }
    json_auto_t *pod = json_pack("{s{so} s{s[{sO}]}}", "metadata", "annotations", annotations,
                                 "spec", "containers", "name", json_at(spec, "container"));
    AUTO_REQUEST struct pod_request request = pod_template_read(pod);
    REQUIRE(!request.invalid);
    require_same(spec, &request.options);
}

/* `podprof profile` has no flags for the options of pods that are yet to be created. */
static void check_flags(json_t *spec)
{
    static const char *const flagless[] = { "start", "trigger", "inject" };
    for (size_t i = 0; i < ARRAY_LENGTH(flagless); i++)
        json_object_del(spec, flagless[i]);
    char *words[64] = { "profile", "pod/a" };
    AUTO(inputs_free) struct inputs owned = { 0 };
    const struct option_row *row;
    for (size_t i = 0; (row = option_at(i)); i++) {
        AUTO_FREE char *value = value_in(spec, row);
        if (!value)
            continue;
        AUTO_FREE char *flag = xasprintf("--%s=%s", row->name, value);
        inputs_add_text(&owned, flag);
        words[1 + owned.count] = owned.items[owned.count - 1].data;
    }
    AUTO(profile_flags_free) struct profile_flags flags = { 0 };
    optind = 0;
    REQUIRE(profile_flags_parse(2 + (int)owned.count, words, &flags) == KEEP_PARSING);
    require_same(spec, &flags.options);
}

/* The agent compiles what the controller has let through. */
static void check_pattern(const char *process)
{
    regex_t pattern;
    REQUIRE(regcomp(&pattern, process, REG_EXTENDED | REG_NOSUB) == 0);
    int status = regexec(&pattern, "python3 -m torch.distributed.run train.py --aaaa", 0, NULL, 0);
    REQUIRE(status == 0 || status == REG_NOMATCH);
    regfree(&pattern);
}

static bool run(const struct buffer *input)
{
    struct options options = options_default(), parsed;
    struct error err;
    if (!set_all(input, &options))
        return false;
    check_pattern(options.process);
    if (!*options.container)
        strcpy(options.container, "main");
    json_auto_t *spec = options_to_spec(&options);
    REQUIRE(options_from_spec(spec, &parsed, &err) == 0);
    REQUIRE(parsed.duration_ms == options.duration_ms && parsed.delay_ms == options.delay_ms &&
            parsed.timeout_ms == options.timeout_ms);
    require_same(spec, &parsed);
    check_annotations(spec);
    if (options.profiler != PROFILER_NONE)
        check_flags(spec);
    return true;
}

const struct target options_target = {
    "options",
    "api/options api/duration api/pattern profilers/nsys/options base/trim",
    1024,
    seed,
    run,
    "until-exit none all nvtx: hours ms \\b \\< {0,9} {,9} ()* (|) [^]a] [[.a.]] (^)* ($|a)",
};
