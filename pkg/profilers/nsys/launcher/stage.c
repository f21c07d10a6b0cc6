#include "profilers/nsys/launcher/stage.h"

#include "base/cancel.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "diagnose/finding.h"
#include "profilers/nsys/convert.h"
#include "profilers/nsys/launcher/choose.h"
#include "profilers/nsys/launcher/injection.h"
#include "profilers/nsys/launcher/preload/shim.h"
#include "profilers/nsys/launcher/space.h"
#include "profilers/nsys/record_volume.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <fts.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#define NSYS_FOLDER "nsys"
#define STAGING_POLL_MS 50

/* A third of the target half serves only `nsys stats`, recipes and network counters. */
static const char *const not_for_recording[] = {
    "sqlite3",
    "libsqlite3.so*",
    "CollectX",
    "reports",
    "rules",
    "samples",
    "nvtx",
    "python/bin",
    "python/lib/python3*",
    "python/packages/nsys_recipe",
};

struct copy {
    bool is_local;
    uint64_t room; /* bytes that may still be written */
};

static bool is_needed(const char *relative)
{
    for (size_t i = 0; i < ARRAY_LENGTH(not_for_recording); i++)
        if (fnmatch(not_for_recording[i], relative, FNM_PATHNAME) == 0)
            return false;
    return true;
}

/* A hard link costs no time, but the kubelet counts it all the same. */
static int place_file(const char *from, const char *to, struct copy *copy, struct error *err)
{
    AUTO_CLOSE int source = open(from, O_RDONLY | O_CLOEXEC);
    struct stat status;
    if (source < 0 || fstat(source, &status) < 0)
        return error_errno(err, errno, "open %s", from);
    if ((uint64_t)status.st_size > copy->room)
        return error_set(err, ERROR_NO_SPACE, "it does not fit the limit of the shared volume");
    copy->room -= (uint64_t)status.st_size;
    unlink(to);
    if (copy->is_local && linkat(AT_FDCWD, from, AT_FDCWD, to, AT_SYMLINK_FOLLOW) == 0)
        return 0;
    return file_copy(source, (uint64_t)status.st_size, to, 0755, err);
}

static int place_entry(FTS *walk, FTSENT *entry, const char *to, struct copy *copy,
                       struct error *err)
{
    char target[PATH_MAX] = "";
    /* nsys finds its folder by its own real path, so that file cannot be a link. */
    if (copy->is_local && entry->fts_level > 0 && !text_equal(entry->fts_name, "nsys")) {
        fts_set(walk, entry, FTS_SKIP);
        return symlink(entry->fts_path, to) < 0 ? error_errno(err, errno, "link %s", to) : 0;
    }
    if (entry->fts_info == FTS_D)
        return file_make_folders(to, err);
    if (entry->fts_info == FTS_SL && readlink(entry->fts_path, target, sizeof target - 1) > 0 &&
        !strchr(target, '/'))
        return symlink(target, to) < 0 ? error_errno(err, errno, "link %s", to) : 0;
    struct stat status;
    bool is_file = stat(entry->fts_path, &status) == 0 && S_ISREG(status.st_mode);
    return is_file ? place_file(entry->fts_path, to, copy, err) : 0;
}

static int place_tree(char *from, const char *to, struct copy *copy, struct error *err)
{
    FTS *walk = fts_open((char *[]){ from, NULL }, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
    if (!walk)
        return error_errno(err, errno, "read %s", from);
    int result = 0;
    for (FTSENT *entry; result == 0 && (entry = fts_read(walk));) {
        const char *rest = entry->fts_path + strlen(from);
        AUTO_FREE char *path = xasprintf("%s%s", to, rest);
        if (*rest && !is_needed(rest + 1))
            fts_set(walk, entry, FTS_SKIP);
        else if (entry->fts_info != FTS_DP)
            result = place_entry(walk, entry, path, copy, err);
    }
    fts_close(walk);
    return result;
}

static int place_programs(const char *folder, struct error *err)
{
    /* The workload may start at any moment, so none is there before what it needs. */
    static const char *const names[] = { SHIM_NAME, LAUNCHER_NAME, HOOK_NAME };
    AUTO_FREE char *programs = xasprintf("%s/" VOLUME_PROGRAMS, folder);
    if (file_make_folders(programs, err) < 0)
        return -1;
    for (size_t i = 0; i < ARRAY_LENGTH(names); i++) {
        AUTO_FREE char *from = file_beside_program(names[i]);
        AUTO_FREE char *to = xasprintf("%s/%s", programs, names[i]);
        if (place_file(from, to, &(struct copy){ .room = UINT64_MAX }, err) < 0)
            return -1;
    }
    return 0;
}

static void place_nsys(const struct settings *settings, const struct toolbox_install *install,
                       bool is_local, json_t *staged)
{
    /* The folder must keep its name, or nsys refuses to start. */
    AUTO_FREE char *from =
        xstrndup(install->nsys, (size_t)(strrchr(install->nsys, '/') - install->nsys));
    AUTO_FREE char *to = xasprintf("%s/" NSYS_FOLDER "/%s", settings->folder, basename(from));
    uint64_t used = space_used(settings->folder), room = settings->limit_bytes / 10 * 9;
    struct copy copy = { .is_local = is_local, .room = room > used ? room - used : 0 };
    struct error err;
    if (place_tree(from, to, &copy, &err) < 0) {
        findings_add(json_at(staged, "findings"), "NsysUnavailable",
                     "nsys %s cannot be staged: %s.", install->version, err.message);
        file_remove_tree(to, &err);
        return;
    }
    json_object_set_new(staged, "nsys", json_textf("%s/%s", to, basename(install->nsys)));
    json_object_set_new(staged, "nsysVersion", json_text(install->version));
    json_object_set_new(staged, "bytes", json_integer((json_int_t)space_used(settings->folder)));
}

static void stage_nsys(const struct settings *settings, bool is_local, json_t *staged)
{
    AUTO_FREE char *earlier = xasprintf("%s/" NSYS_FOLDER, settings->folder);
    struct error ignored;
    file_remove_tree(earlier, &ignored);
    AUTO(toolbox_free)
    struct toolbox toolbox = { .places = getenv(NSYS_INSTALLS_VARIABLE),
                               .scratch = settings->folder };
    toolbox_search(&toolbox);
    struct node_gpus node = node_gpus_read(NVIDIA_PROC);
    const struct toolbox_install *install =
        choose_install(toolbox.installs, toolbox.count, nsys_options(&settings->options)->version,
                       &node, json_at(staged, "findings"));
    if (install)
        place_nsys(settings, install, is_local, staged);
}

static int make_folders(int root, struct error *err)
{
    static const char *const names[] = { VOLUME_ORDERS, VOLUME_CAPTURES, VOLUME_SESSIONS };
    for (size_t i = 0; i < ARRAY_LENGTH(names); i++) {
        AUTO_CLOSE int folder = volume_open_folder(root, names[i], err);
        if (folder < 0)
            return -1;
    }
    return 0;
}

int stage(const struct settings *settings, const struct stage_source *source, struct error *err)
{
    AUTO_CLOSE int root = open(settings->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (root < 0)
        return error_errno(err, errno, "open %s", settings->folder);
    AUTO_CLOSE int lock =
        openat(root, VOLUME_STAGING, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0644);
    volume_take_lock(lock, LOCK_STAGER);
    if (!source->is_local && place_programs(settings->folder, err) < 0)
        return -1;
    json_auto_t *staged = json_pack("{si s[]}", "formatVersion", VOLUME_FORMAT_VERSION, "findings");
    struct error problem;
    if (make_folders(root, &problem) == 0)
        stage_nsys(settings, source->is_local, staged);
    /* Without this file the launcher says that nsys was not staged. */
    bool is_saved = volume_write(root, VOLUME_STAGED, staged, &problem) == 0;
    if (source->log) {
        json_dumpf(staged, source->log, JSON_COMPACT);
        fprintf(source->log, "\n%s%s", is_saved ? "" : problem.message, is_saved ? "" : "\n");
    }
    return 0;
}

bool stage_is_done(const struct settings *settings)
{
    AUTO_CLOSE int root = open(settings->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return volume_has(root, VOLUME_STAGED);
}

void stage_await(const struct settings *settings, bool (*is_told_to_end)(void))
{
    AUTO_CLOSE int root = open(settings->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    AUTO_CLOSE int lock = volume_open_file(root, VOLUME_STAGING);
    uint64_t used = 0;
    int64_t deadline_ms = clock_monotonic_ms() + settings->patience_ms;
    while (volume_is_locked(lock, LOCK_STAGER) && !is_told_to_end() &&
           clock_monotonic_ms() < deadline_ms) {
        cancel_sleep(NULL, STAGING_POLL_MS);
        uint64_t before = used;
        if ((used = space_used(settings->folder)) != before)
            deadline_ms = clock_monotonic_ms() + settings->patience_ms;
    }
}
