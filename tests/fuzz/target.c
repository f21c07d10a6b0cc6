#include "target.h"

#include "base/file.h"

#include <limits.h>
#include <stdio.h>

extern const struct target admission_target, convert_target, cron_target, demangle_target,
    elf_target, export_target, folded_target, formats_target, kubeconfig_target, log_target,
    merge_target, options_target, outbox_target, pack_target, perf_map_target, pprof_target,
    python_target, python_lines_target, recording_target, segment_target, time_zone_target,
    unwind_target, watch_target, xml_target;

const struct target *const targets[] = {
    &admission_target, &convert_target, &cron_target,         &demangle_target,   &elf_target,
    &export_target,    &folded_target,  &formats_target,      &kubeconfig_target, &log_target,
    &merge_target,     &options_target, &outbox_target,       &pack_target,       &perf_map_target,
    &pprof_target,     &python_target,  &python_lines_target, &recording_target,  &segment_target,
    &time_zone_target, &unwind_target,  &watch_target,        &xml_target,        NULL,
};

const struct target *target_named(const char *name)
{
    const struct target *const *target = targets;
    while (*target && !text_equal((*target)->name, name))
        target++;
    return *target;
}

void target_fail(const char *file, int line, const char *condition)
{
    fprintf(stderr, "%s:%d: broken invariant: %s\n", file, line, condition);
    abort();
}

bool is_valid_utf8(const char *text)
{
    AUTO_FREE char *valid = text_valid_utf8(text, strlen(text));
    return text_equal(text, valid);
}

void inputs_add(struct inputs *inputs, const void *bytes, size_t size)
{
    inputs->items =
        array_reserve(inputs->items, &inputs->capacity, inputs->count + 1, sizeof *inputs->items);
    inputs->items[inputs->count] = (struct buffer){ 0 };
    buffer_append(&inputs->items[inputs->count++], bytes, size);
}

void inputs_add_text(struct inputs *inputs, const char *text)
{
    inputs_add(inputs, text, strlen(text));
}

void inputs_add_json(struct inputs *inputs, json_t *value)
{
    AUTO_FREE char *text = json_dumps(value, JSON_COMPACT);
    inputs_add_text(inputs, text);
    json_decref(value);
}

void inputs_free(struct inputs *inputs)
{
    for (size_t i = 0; i < inputs->count; i++)
        buffer_free(&inputs->items[i]);
    free(inputs->items);
}

uint64_t script_take(struct script *script, size_t size)
{
    uint64_t value = 0;
    for (size_t i = 0; i < size && script_goes_on(script); i++)
        value |= (uint64_t)(uint8_t)script->input->data[script->at++] << 8 * i;
    return value;
}

bool script_goes_on(const struct script *script)
{
    return script->at < script->input->size;
}

void script_put(struct buffer *input, uint64_t value, size_t size)
{
    for (size_t i = 0; i < size; i++)
        buffer_append(input, &(uint8_t){ (uint8_t)(value >> 8 * i) }, 1);
}

static void remove_sandbox(void)
{
    struct error ignored;
    file_remove_tree(sandbox_folder(), &ignored);
}

const char *sandbox_folder(void)
{
    static char folder[PATH_MAX];
    if (!*folder) {
        const char *parent = getenv("TMPDIR");
        snprintf(folder, sizeof folder, "%s/podprof-fuzz-XXXXXX", parent ? parent : "/tmp");
        REQUIRE(mkdtemp(folder));
        atexit(remove_sandbox);
    }
    return folder;
}

const char *sandbox_write(const char *name, const void *bytes, size_t size)
{
    static char path[PATH_MAX];
    struct error err;
    snprintf(path, sizeof path, "%s/%s", sandbox_folder(), name);
    AUTO_FREE char *folder = xstrndup(path, (size_t)(strrchr(path, '/') - path));
    /* Some file systems flush a file that is renamed over another. */
    unlink(path);
    REQUIRE(file_make_folders(folder, &err) == 0 && file_write(path, bytes, size, &err) == 0);
    return path;
}
