#include "sampler/container_account.h"

#include "base/text.h"

#include <fcntl.h>
#include <sys/stat.h>

enum {
    MAX_LIST_BYTES = 64 << 10,
    /* A shell that waits for us holds less. */
    MAX_LAUNCHER_BYTES = 16 << 20,
    /* The victim is counted at once, and ends when its memory has been freed. */
    KILL_PATIENCE_SEGMENTS = 3,
};

static void find_launchers(struct container_account *account)
{
    struct proc_stat stat = { .parent = getppid() };
    for (int i = 0; i < MAX_GENERATIONS && stat.parent; i++) {
        account->launchers[i] =
            proc_private_bytes(stat.parent) < MAX_LAUNCHER_BYTES ? stat.parent : 0;
        if (!proc_stat_thread(stat.parent, stat.parent, &stat))
            return;
    }
}

static bool is_our_launcher(const struct container_account *account, pid_t pid)
{
    for (int i = 0; pid && i < MAX_GENERATIONS; i++)
        if (account->launchers[i] == pid)
            return true;
    return false;
}

static bool is_stranger(const struct container_account *account, const struct process_table *table,
                        pid_t pid)
{
    if (process_find(table, pid) || pid == getpid() || is_our_launcher(account, pid))
        return false;
    /* It may be too young to be in the table, or have ended. One that we cannot see is 0. */
    struct proc_stat stat = { .parent = pid };
    for (int i = 0; i < MAX_GENERATIONS && stat.parent; i++) {
        if (!proc_stat_thread(stat.parent, stat.parent, &stat))
            return false;
        if (process_find(table, stat.parent))
            return false;
    }
    return true;
}

static bool may_hold_strangers(const struct container_account *account, int folder,
                               const struct process_table *table)
{
    struct stat status;
    /* Each cgroup below it adds a link. */
    if (fstat(folder, &status) < 0 || status.st_nlink > 2)
        return true;
    AUTO_CLOSE int list = proc_open_file(folder, "cgroup.procs");
    AUTO_FREE char *text = xreallocarray(NULL, MAX_LIST_BYTES, 1);
    size_t size = 0;
    for (ssize_t got; (got = read(list, text + size, MAX_LIST_BYTES - 1 - size)) > 0;)
        size += (size_t)got;
    text[size] = '\0';
    for (char *lines = text, *line; (line = strsep(&lines, "\n")) && lines;)
        if (is_stranger(account, table, (pid_t)strtol(line, NULL, 10)))
            return true;
    return false;
}

static bool is_whole_machine(const struct cgroup_folder *folder)
{
    AUTO_CLOSE int mark =
        cgroup_folder_open(folder, folder->is_v2 ? "cgroup.events" : "release_agent");
    return folder->is_v2 ? mark < 0 : mark >= 0;
}

static void leave_out(struct container_account *account, enum hierarchy hierarchy)
{
    cgroup_meter_leave_out(account->meter, hierarchy);
    account->shares_memory |= hierarchy == HIERARCHY_MEMORY;
    if (account->watched[hierarchy] >= 0)
        close(TAKE_FD(account->watched[hierarchy]));
}

void container_account_free(struct container_account *account)
{
    for (enum hierarchy each = 0; account->meter && each < HIERARCHY_COUNT; each++)
        cleanup_close(&account->watched[each]);
    cgroup_meter_free(account->meter);
    free(account->groups);
    *account = (struct container_account){ account->in_pod };
}

/* A launcher such as systemd-run moves the job to other cgroups after it has started. */
static void follow(struct container_account *account, pid_t pid)
{
    AUTO_BUFFER struct buffer groups = { 0 };
    if (!proc_read(pid, "cgroup", &groups) || text_equal(buffer_text(&groups), account->groups))
        return;
    struct cgroup_folder folders[HIERARCHY_COUNT];
    bool has_any = false;
    for (enum hierarchy each = 0; each < HIERARCHY_COUNT; each++) {
        folders[each] = cgroup_meter_find(pid, each);
        has_any |= folders[each].path != NULL;
    }
    /* A process that is ending has no mounts any more. */
    if (!has_any)
        return;
    container_account_free(account);
    account->groups = xstrdup(buffer_text(&groups));
    account->meter = cgroup_meter_new(folders);
    find_launchers(account);
    for (enum hierarchy each = 0; each < HIERARCHY_COUNT; each++) {
        struct cgroup_folder *folder = &folders[each];
        account->watched[each] = -1;
        if (!folder->path || is_whole_machine(folder))
            leave_out(account, each);
        else if (each != HIERARCHY_QUOTA && (!account->in_pod || folder->is_ours))
            account->watched[each] = open(folder->path, O_PATH | O_DIRECTORY | O_CLOEXEC);
        cgroup_folder_free(folder);
    }
}

static void look_for_strangers(struct container_account *account, const struct process_table *table)
{
    struct stat last = { 0 }, status;
    bool has_strangers = false;
    for (enum hierarchy each = 0; each < HIERARCHY_COUNT; each++) {
        if (account->watched[each] < 0 || fstat(account->watched[each], &status) < 0)
            continue;
        if (status.st_dev != last.st_dev || status.st_ino != last.st_ino)
            has_strangers = may_hold_strangers(account, account->watched[each], table);
        last = status;
        if (has_strangers)
            leave_out(account, each);
    }
}

/* In a shared cgroup, a kill is the job's only if one of its processes ends about then. */
static void hold_back_kills(struct container_account *account, struct cgroup_figures *now,
                            bool has_lost_process)
{
    uint64_t *kills = &now->values[METRIC_OOM_KILLS];
    uint64_t *settled = &account->settled.values[METRIC_OOM_KILLS];
    if (!account->shares_memory || has_lost_process || *kills <= *settled ||
        !account->settled.has[METRIC_OOM_KILLS]) {
        account->unclaimed_kill_segments = 0;
    } else if (++account->unclaimed_kill_segments < KILL_PATIENCE_SEGMENTS) {
        *kills = *settled;
    } else {
        *settled = *kills;
        account->unclaimed_kill_segments = 0;
    }
}

void container_account_follow(struct container_account *account, const struct process_table *table,
                              pid_t pid)
{
    if (pid)
        follow(account, pid);
    if (account->meter)
        look_for_strangers(account, table);
}

void container_account_settle(struct container_account *account, struct batch *batch,
                              bool has_lost_process)
{
    if (!account->meter)
        return;
    struct cgroup_figures now = cgroup_meter_read(account->meter);
    hold_back_kills(account, &now, has_lost_process);
    struct cgroup_figures before = TAKE_VALUE(account->settled, now);
    if (now.quota_level != before.quota_level)
        before.has[METRIC_QUOTA_PERIODS] = before.has[METRIC_THROTTLED_PERIODS] =
            before.has[METRIC_THROTTLED_NS] = false;
    for (enum metric metric = 0; batch && metric < METRIC_COUNT; metric++) {
        uint64_t value = now.values[metric];
        bool is_gauge = metric_is_gauge(metric);
        if (now.has[metric] && (is_gauge || (before.has[metric] && value >= before.values[metric])))
            profile_add_reading(batch->profile,
                                (struct reading){ WHOLE_CONTAINER, metric,
                                                  value - (is_gauge ? 0 : before.values[metric]) });
    }
}
