#include "agent/cgroup.h"

#include "base/text.h"
#include "sampler/procfs.h"

#include <fcntl.h>
#include <glob.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/param.h>
#include <sys/vfs.h>

/* From the node's root to a container, in a node that is itself a container. */
#define MAX_DEPTH 7
/* cgroup v1 writes "no limit" as a huge number. */
#define MAX_LIMIT_BYTES (INT64_C(1) << 50)

static const struct version {
    const char *mount;
    long magic;
    const char *marker; /* before the path in /proc/PID/cgroup */
    const char *usage, *limit;
    const char *reclaimable[3];
} versions[] = {
    { "/sys/fs/cgroup/memory",
      CGROUP_SUPER_MAGIC,
      ":memory:",
      "memory.usage_in_bytes",
      "memory.limit_in_bytes",
      { "\ntotal_active_file ", "\ntotal_inactive_file " } },
    { "/sys/fs/cgroup",
      CGROUP2_SUPER_MAGIC,
      "0::",
      "memory.current",
      "memory.max",
      { "\nactive_file ", "\ninactive_file ", "\nslab_reclaimable " } },
};

struct cgroup {
    const struct version *version;
    int usage, limit, stat;
};

/* The path is from our own cgroup namespace, so another container's begins "/../NAME". */
static char *container_folder_name(pid_t pid, const struct version *version)
{
    AUTO_BUFFER struct buffer groups = { 0 };
    proc_read(pid, "cgroup", &groups);
    const char *path = text_after(strstr(buffer_text(&groups), version->marker), version->marker);
    if (!path || *path != '/')
        return NULL;
    AUTO_FREE char *line = xstrndup(path, strcspn(path, "\n"));
    const char *name = strrchr(line, '/') + 1;
    for (const char *rest = line; (rest = text_after(rest, "/..")) && *rest == '/';)
        name = rest + 1;
    return *name && *name != '.' ? xstrndup(name, strcspn(name, "/")) : NULL;
}

/* Most containers have their own cgroup mounted. A privileged one has all of the node's. */
static char *find_folder(pid_t pid, const struct version *version, const char *mount)
{
    AUTO_FREE char *name = container_folder_name(pid, version);
    AUTO_BUFFER struct buffer parents = { 0 };
    char *folder = NULL;
    for (int depth = 0; name && !folder && depth < MAX_DEPTH; depth++) {
        AUTO_FREE char *pattern = xasprintf("%s%s/%s", mount, buffer_text(&parents), name);
        glob_t found = { 0 };
        if (glob(pattern, GLOB_NOESCAPE | GLOB_NOSORT | GLOB_ONLYDIR, NULL, &found) == 0 &&
            found.gl_pathc == 1)
            folder = xstrdup(found.gl_pathv[0]);
        globfree(&found);
        buffer_append_text(&parents, "/*");
    }
    return folder ? folder : xstrdup(mount);
}

static int open_in(const char *folder, const char *name)
{
    AUTO_FREE char *path = xasprintf("%s/%s", folder, name);
    return proc_open_file(AT_FDCWD, path);
}

struct cgroup *cgroup_open(pid_t pid)
{
    for (const struct version *version = versions; version < versions + ARRAY_LENGTH(versions);
         version++) {
        AUTO_FREE char *mount = xasprintf("/proc/%d/root%s", pid, version->mount);
        struct statfs system;
        if (statfs(mount, &system) < 0 || system.f_type != version->magic)
            continue;
        AUTO_FREE char *folder = find_folder(pid, version, mount);
        struct cgroup *cgroup = xcalloc(1, sizeof *cgroup);
        *cgroup =
            (struct cgroup){ version, open_in(folder, version->usage),
                             open_in(folder, version->limit), open_in(folder, "memory.stat") };
        int64_t bytes;
        if (cgroup_read_held(cgroup, &bytes))
            return cgroup;
        cgroup_free(cgroup);
    }
    return NULL;
}

void cgroup_free(struct cgroup *cgroup)
{
    if (!cgroup)
        return;
    cleanup_close(&cgroup->usage);
    cleanup_close(&cgroup->limit);
    cleanup_close(&cgroup->stat);
    free(cgroup);
}

static int64_t number(const char *text)
{
    int64_t value = text ? strtoll(text, NULL, 10) : 0;
    return value > 0 && value < MAX_LIMIT_BYTES ? value : 0;
}

bool cgroup_read_held(const struct cgroup *cgroup, int64_t *bytes)
{
    char usage[32];
    char stat[4096];
    if (!proc_reread(cgroup->stat, stat, sizeof stat) ||
        !proc_reread(cgroup->usage, usage, sizeof usage))
        return false;
    int64_t held = number(usage);
    for (size_t i = 0; i < ARRAY_LENGTH(cgroup->version->reclaimable); i++) {
        const char *key = cgroup->version->reclaimable[i];
        held -= key ? number(text_after(strstr(stat, key), key)) : 0;
    }
    *bytes = MAX(held, 0);
    return true;
}

int64_t cgroup_limit(const struct cgroup *cgroup)
{
    char limit[32];
    return proc_reread(cgroup->limit, limit, sizeof limit) ? number(limit) : 0;
}
