#include "profilers/nsys/launcher/injection.h"

#include "base/file.h"
#include "base/text.h"
#include "profilers/nsys/launcher/control_page.h"
#include "profilers/nsys/launcher/preload/shim.h"
#include "profilers/nsys/record_volume.h"

#include <string.h>

#define PRELOAD "LD_PRELOAD"
#define NVTX_INJECTION "NVTX_INJECTION64_PATH"
#define MAX_INJECTION_BYTES (1 << 20)

/* Ours for nsys, but for LD_LIBRARY_PATH: nsys extends that with the working folder and its guesses
 * at CUDA's, which could change what the application loads. */
static const char *const not_passed_on[] = { "TMPDIR", "HOME", "PATH", "LD_LIBRARY_PATH" };

static bool list_holds(const char *list, const char *item)
{
    AUTO_FREE char *padded_list = xasprintf(":%s:", list ? list : "");
    AUTO_FREE char *padded_item = xasprintf(":%s:", item);
    return strstr(padded_list, padded_item) != NULL;
}

static void list_add(struct buffer *list, const char *item)
{
    if (!text_is_empty(item))
        buffer_printf(list, "%s%s", list->size ? ":" : "", item);
}

static void set_or_unset(const char *name, const struct buffer *value)
{
    if (value->size)
        setenv(name, value->data, true);
    else
        unsetenv(name);
}

/* Takes the hook, and the libraries in `unwanted`, out of that variable. */
static void unload(const char *variable, const char *unwanted)
{
    const char *current = getenv(variable);
    if (!current || !strstr(current, HOOK_NAME))
        return;
    AUTO_FREE char *libraries = xstrdup(current);
    AUTO_BUFFER struct buffer kept = { 0 };
    for (char *rest = libraries, *library; (library = strsep(&rest, ": "));)
        if (!text_equal(basename(library), HOOK_NAME) && !list_holds(unwanted, library))
            list_add(&kept, library);
    set_or_unset(variable, &kept);
}

static void preload(const char *first)
{
    AUTO_FREE char *hook = file_beside_program(HOOK_NAME);
    AUTO_BUFFER struct buffer libraries = { 0 };
    unload(PRELOAD, NULL);
    list_add(&libraries, first);
    list_add(&libraries, getenv(PRELOAD));
    list_add(&libraries, hook);
    set_or_unset(PRELOAD, &libraries);
}

void injection_forget_launcher(void)
{
    static const char *const names[] = { LAUNCH_ENV_ORDER, LAUNCH_ENV_FOLDER,   LAUNCH_ENV_LIMIT,
                                         LAUNCH_ENV_SLICE, LAUNCH_ENV_PATIENCE, ENV_DECLINED };
    for (size_t i = 0; i < ARRAY_LENGTH(names); i++)
        unsetenv(names[i]);
    unload(PRELOAD, NULL);
    unload(HOOK_AUDITING, NULL);
}

void injection_watch(const char *session_folder)
{
    setenv(ENV_SESSION, session_folder, true);
    preload(NULL);
}

/* Through links to the user's install, so that a daemon outlives the staged folder unharmed. */
static char *resolved(const char *path)
{
    char *real = realpath(path, NULL);
    return real ? real : xstrdup(path);
}

static void add_libraries(char *libraries)
{
    AUTO_BUFFER struct buffer theirs = { 0 };
    for (char *library; (library = strsep(&libraries, ": "));) {
        AUTO_FREE char *path = resolved(library);
        if (!text_equal(basename(library), SHIM_NAME))
            list_add(&theirs, path);
    }
    set_or_unset(ENV_PRELOADED, &theirs);
}

static bool is_passed_on(const char *name)
{
    for (size_t i = 0; i < ARRAY_LENGTH(not_passed_on); i++)
        if (text_equal(name, not_passed_on[i]))
            return false;
    return true;
}

/* Told to handle NVTX, nsys's preloaded library would point NVTX_INJECTION past the hook. */
static char *without_nvtx(const char *parts)
{
    AUTO_FREE char *copy = xstrdup(parts);
    struct buffer kept = { 0 };
    for (char *rest = copy, *part; (part = strsep(&rest, ","));)
        if (!text_equal(part, "NVTX"))
            buffer_printf(&kept, "%s%s", kept.size ? "," : "", part);
    return buffer_take(&kept);
}

static void add_variable(const char *session_folder, const char *name, const char *value,
                         struct buffer *added)
{
    const char *own = getenv(name);
    AUTO_FREE char *changed = NULL;
    if (text_after(value, MISPLACED_FILES)) {
        changed = xasprintf("%s/" SESSION_TEMPORARY "%s", session_folder, strrchr(value, '/'));
    } else if (text_equal(name, NVTX_INJECTION)) {
        AUTO_FREE char *library = resolved(value);
        setenv(ENV_NVTX_LIBRARY, library, true);
        changed = file_beside_program(HOOK_NAME);
    } else if (text_equal(name, "QUADD_INJECTION_PROXY")) {
        changed = without_nvtx(value);
    } else if (strstr(name, "INJECTION64_PATH")) {
        changed = resolved(value);
    } else if (own && text_equal(name, "PYTHONPATH")) {
        changed = xasprintf("%s:%s", value, own);
    }
    if (!own)
        list_add(added, name);
    setenv(name, changed ? changed : value, true);
}

int injection_join(const char *session_folder, struct error *err)
{
    AUTO_FREE char *path = xasprintf("%s/" INJECTION_FILE, session_folder);
    AUTO_BUFFER struct buffer entries = { 0 };
    AUTO_BUFFER struct buffer added = { 0 };
    if (file_read(path, MAX_INJECTION_BYTES, &entries, err) < 0)
        return -1;
    for (char *next = entries.data; next < entries.data + entries.size;) {
        char *value = next;
        next += strlen(next) + 1;
        const char *name = strsep(&value, "=");
        if (value && text_equal(name, PRELOAD))
            add_libraries(value);
        else if (value && is_passed_on(name))
            add_variable(session_folder, name, value, &added);
    }
    list_add(&added, ENV_TRACED);
    set_or_unset(ENV_TRACED, &added);
    setenv(ENV_SESSION, session_folder, true);
    preload(getenv(ENV_PRELOADED));
    return 0;
}

void injection_leave(void)
{
    AUTO_FREE char *added = xasprintf("%s:" ENV_SESSION ":" ENV_PRELOADED ":" ENV_NVTX_LIBRARY,
                                      getenv(ENV_TRACED) ? getenv(ENV_TRACED) : "");
    unload(PRELOAD, getenv(ENV_PRELOADED));
    for (char *rest = added, *name; (name = strsep(&rest, ":"));)
        unsetenv(name);
}
