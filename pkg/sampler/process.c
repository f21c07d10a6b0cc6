#include "sampler/process.h"

#include "base/clock.h"

#include <fcntl.h>
#include <stdio.h>

struct process *process_find(const struct process_table *table, pid_t pid)
{
    return TABLE_FIND(table->processes, pid);
}

static struct process *add_empty(struct process_table *table, pid_t pid, pid_t parent)
{
    struct process *process = xcalloc(1, sizeof *process);
    *process = (struct process){ .key = pid,
                                 .window = pid,
                                 .parent = parent,
                                 .table = table,
                                 .is_selected = !table->pattern,
                                 .root = -1 };
    TABLE_ADD(table->processes, process);
    return process;
}

struct process *process_add(struct process_table *table, pid_t pid, const struct proc_stat *stat)
{
    struct process *process = add_empty(table, pid, stat->parent);
    process->start_ms = proc_start_wall_ms(stat);
    memcpy(process->name, stat->name, sizeof process->name);
    return process;
}

struct process *process_fork(struct process *parent, pid_t pid)
{
    if (!parent->is_identified)
        process_identify(parent);
    struct process *child = add_empty(parent->table, pid, parent->key);
    child->start_ms = clock_wall_ms();
    child->is_selected = parent->is_selected;
    child->is_followed = true;
    child->is_identified = parent->is_identified;
    child->stack_start = parent->stack_start;
    memcpy(child->name, parent->name, sizeof child->name);
    child->rank = parent->rank;

    child->root = fcntl(parent->root, F_DUPFD_CLOEXEC, 0);
    child->mapping_count = child->mapping_capacity = parent->mapping_count;
    child->mappings = xcalloc(parent->mapping_count + 1, sizeof *child->mappings);
    for (size_t i = 0; i < parent->mapping_count; i++) {
        child->mappings[i] = parent->mappings[i];
        child->mappings[i].placement.pid = pid;
        child->mappings[i].placement.root = child->root;
        module_hold(child->mappings[i].placement.module);
    }
    return child;
}

static void free_task(struct task *task)
{
    thread_files_close(&task->watch.files);
    free(task->watch.last_registers);
    free(task->event_ids);
    free(task);
}

static void drop_mappings(struct process *process)
{
    for (size_t i = 0; i < process->mapping_count; i++)
        module_release(process->mappings[i].placement.module);
    process->mapping_count = 0;
}

static void drop_program(struct process *process)
{
    drop_mappings(process);
    TABLE_FREE(process->tasks, free_task);
    jit_map_free(TAKE(process->jit));
    if (process->interpreter)
        runtimes[process->runtime]->close(TAKE(process->interpreter));
    process->runtime_is_settled = false;
    process->is_identified = false;
    process->awaits_exec = false;
    process->stack_start = 0;
}

/* Only while there are no mappings, which borrow it. A process that has gone keeps the old one. */
static void reopen_root(struct process *process)
{
    int root = proc_open_root(process->window);
    if (root >= 0) {
        cleanup_close(&process->root);
        process->root = root;
    }
}

void process_exec(struct process *process)
{
    drop_program(process);
    process->window = process->key;
    reopen_root(process);
}

static void free_process(struct process *process)
{
    drop_program(process);
    cleanup_close(&process->root);
    free(process->mappings);
    free(process);
}

void process_remove(struct process *process)
{
    HASH_DEL(process->table->processes, process);
    free_process(process);
}

void process_table_clear(struct process_table *table)
{
    TABLE_FREE(table->processes, free_process);
}

void process_identify(struct process *process)
{
    struct proc_stat stat;
    AUTO_FREE char *command = proc_command_line(process->window);
    if (!command || process->awaits_exec || !proc_stat_thread(process->key, process->window, &stat))
        return;
    if (!process->is_selected)
        process->is_selected = regexec(process->table->pattern, command, 0, NULL, 0) == 0;
    if (process->is_identified)
        return;
    rank_read_initial(process->window, &stat, &process->rank);
    if (process->window == process->key)
        memcpy(process->name, stat.name, sizeof process->name);
    process->stack_start = stat.stack_start;
    process->is_identified = true;
}

void process_follow_rank(struct process *process, int64_t now_ms)
{
    struct process_rank *rank = &process->rank;
    if (!process->is_identified)
        process_identify(process);
    if (!process->is_identified || now_ms < rank->next_look_ms)
        return;
    rank->next_look_ms = now_ms + SECOND_MS / 2;
    /* The program is mapped lowest, and its copy of the variable is the one that libc uses. */
    if (TAKE_VALUE(rank->searched_mappings, process->mapping_count) != process->mapping_count)
        for (size_t i = 0; i < process->mapping_count && !rank->environ_address; i++)
            if (process->mappings[i].placement.module)
                rank->environ_address = module_export(&process->mappings[i].placement, "__environ");
    if (rank->environ_address)
        rank_read_current(process->window, rank);
}

static bool read_maps_text(struct process *process, struct buffer *maps)
{
    process->window = process->key;
    if (proc_read(process->key, "maps", maps) && maps->size > 0)
        return true;
    AUTO_PID_LIST struct pid_list threads = { 0 };
    proc_list_threads(process->key, &threads);
    if (threads.count > 1)
        process->window = threads.ids[1];
    return proc_read(process->window, "maps", maps) && maps->size > 0;
}

void process_read_maps(struct process *process)
{
    AUTO_BUFFER struct buffer maps = { 0 };
    process->maps_read_ms = clock_wall_ms();
    if (!read_maps_text(process, &maps))
        return;
    drop_mappings(process);
    reopen_root(process);
    struct proc_mapping mapping;
    for (char *cursor = maps.data; proc_next_mapping(&cursor, &mapping);)
        if (mapping.executable)
            process_map(process, &mapping);
}

/* The index of the first mapping that ends after the address. */
static size_t first_after(const struct process *process, uint64_t address)
{
    size_t low = 0;
    for (size_t high = process->mapping_count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (process->mappings[middle].end > address)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

static void replace_mappings(struct process *process, size_t first, size_t end,
                             const struct mapping *pieces, size_t count)
{
    for (size_t i = 0; i < count; i++)
        module_hold(pieces[i].placement.module);
    for (size_t i = first; i < end; i++)
        module_release(process->mappings[i].placement.module);
    size_t following = process->mapping_count - end;
    process->mapping_count = first + count + following;
    process->mappings = array_reserve(process->mappings, &process->mapping_capacity,
                                      process->mapping_count, sizeof *pieces);
    memmove(process->mappings + first + count, process->mappings + end, following * sizeof *pieces);
    memcpy(process->mappings + first, pieces, count * sizeof *pieces);
}

/* perf reports no munmap, so a new mapping takes the place of whatever it covers. */
void process_map(struct process *process, const struct proc_mapping *mapping)
{
    size_t first = first_after(process, mapping->start);
    size_t end = first;
    while (end < process->mapping_count && process->mappings[end].start < mapping->end)
        end++;

    struct placement placement =
        module_place(process->table->modules, process->window, process->root, mapping);
    struct mapping pieces[3];
    size_t count = 0;
    if (first < end && process->mappings[first].start < mapping->start) {
        pieces[count] = process->mappings[first];
        pieces[count++].end = mapping->start;
    }
    pieces[count++] = (struct mapping){ mapping->start, mapping->end, placement };
    if (first < end && process->mappings[end - 1].end > mapping->end) {
        pieces[count] = process->mappings[end - 1];
        pieces[count++].start = mapping->end;
    }
    replace_mappings(process, first, end, pieces, count);
    module_release(placement.module);
    if (module_runtime(placement.module) && !process->interpreter)
        process->runtime_is_settled = false;
}

const struct mapping *process_mapping_at(const struct process *process, uint64_t address)
{
    size_t index = first_after(process, address);
    return index < process->mapping_count && process->mappings[index].start <= address
               ? &process->mappings[index]
               : NULL;
}

struct function *process_jit_function(struct process *process, uint64_t address)
{
    if (!process->jit)
        process->jit = jit_map_new(process->key, process->table->budget);
    jit_map_refresh(process->jit, process->root, clock_monotonic_ms());
    return jit_map_find(process->jit, address);
}

struct task *process_find_task(const struct process *process, pid_t tid)
{
    return TABLE_FIND(process->tasks, tid);
}

struct task *process_task(struct process *process, pid_t tid, const char *name)
{
    struct proc_stat stat;
    struct task *task = process_find_task(process, tid);
    if (!task) {
        task = xcalloc(1, sizeof *task);
        task->key = tid;
        task->watch.files = thread_files_of(process->key, tid);
        task->watch.found_ns = clock_monotonic_ns();
        TABLE_ADD(process->tasks, task);
        if (!name)
            name = proc_stat_thread(process->key, tid, &stat) ? stat.name : process->name;
    }
    if (name)
        snprintf(task->name, sizeof task->name, "%s", name);
    if (name && tid == process->key)
        memcpy(process->name, task->name, sizeof process->name);
    return task;
}

void process_remove_task(struct process *process, struct task *task)
{
    HASH_DEL(process->tasks, task);
    free_task(task);
}

void process_read_tasks(struct process *process)
{
    AUTO_PID_LIST struct pid_list threads = { 0 };
    proc_list_threads(process->key, &threads);
    struct task *before = TAKE(process->tasks);
    for (size_t i = 0; i < threads.count; i++) {
        struct task *task = TABLE_FIND(before, threads.ids[i]);
        if (task) {
            HASH_DEL(before, task);
            TABLE_ADD(process->tasks, task);
        } else {
            process_task(process, threads.ids[i], NULL);
        }
    }
    TABLE_FREE(before, free_task);
}
