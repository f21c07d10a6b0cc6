#include "sampler/module.h"

#include "base/text.h"
#include "sampler/arch.h"
#include "sampler/elf/cold_part.h"
#include "sampler/elf/debug_file.h"
#include "sampler/elf/dynamic.h"
#include "sampler/elf/golang.h"
#include "sampler/elf/symbols.h"
#include "sampler/module_source.h"
#include "sampler/table.h"

#include <fcntl.h>
#include <sys/stat.h>

enum {
    MAX_FUNCTIONS_AND_RULES = 32768,
    MAX_UNHELD_MODULES = 512,
    /* A whole evaluation loop takes tens of kilobytes. */
    MAX_SPLIT_LOOP_BYTES = 4096,
};

struct known_function {
    uint64_t key;
    struct function function;
    /* One rule covers most of a function, so the latest spares most new addresses a look at CFI. */
    const struct rule *rule;
    uint64_t rule_start;
    uint64_t rule_end;
    UT_hash_handle hh;
};

struct module_key {
    uint64_t device;
    uint64_t inode;
    uint64_t path_hash; /* a file that we could not open may go, and its inode be used again */
};

struct module {
    struct module_key key;
    struct module_table *table;
    char *path;
    size_t references;
    struct image *image; /* NULL if it could not be read */
    int64_t modified_ns;
    enum runtime_id runtime;

    bool is_loaded; /* what follows is read when the first sample needs it */
    struct image *debug;
    struct symbols *symbols;
    struct cfi *cfi;
    struct golang *golang;
    uint64_t eval_cold_start;
    bool has_handlers; /* its evaluation loop is split into functions that jump to each other */

    struct known_function *functions;
    UT_hash_handle hh;
};

struct module_table {
    struct budget *budget;
    struct module *modules;
    struct site_cache *sites;
    size_t function_count;
    size_t unheld_count;
};

struct module_table *module_table_new(struct budget *budget)
{
    struct module_table *table = xcalloc(1, sizeof *table);
    table->budget = budget;
    table->sites = site_cache_new();
    return table;
}

static void free_function(struct known_function *known)
{
    free(known->function.name);
    free(known);
}

static void forget_functions(struct module *module)
{
    module->table->function_count -= HASH_COUNT(module->functions);
    TABLE_FREE(module->functions, free_function);
}

static void unload(struct module *module)
{
    symbols_free(TAKE(module->symbols));
    cfi_free(TAKE(module->cfi));
    golang_free(TAKE(module->golang));
    image_free(TAKE(module->debug));
    module->is_loaded = false;
}

static void free_module(struct module *module)
{
    forget_functions(module);
    unload(module);
    image_free(module->image);
    free(module->path);
    free(module);
}

void module_table_free(struct module_table *table)
{
    if (!table)
        return;
    TABLE_FREE(table->modules, free_module);
    site_cache_free(table->sites);
    free(table);
}

/* What was read from a process that had just ended is nameless, and would stay so for others. */
static bool is_spoiled(const struct module *module)
{
    return module->image && module->image->process_gone;
}

bool module_table_needs_trim(const struct module_table *table)
{
    TABLE_FOREACH(module, table->modules)
        if (is_spoiled(module))
            return true;
    return table->function_count + site_cache_rule_count(table->sites) > MAX_FUNCTIONS_AND_RULES ||
           table->unheld_count > MAX_UNHELD_MODULES;
}

void module_table_trim(struct module_table *table, bool symbols_too)
{
    struct module *all = table->modules;
    HASH_CLEAR(hh, table->modules);
    TABLE_FOREACH(module, all) {
        if (module->references == 0) {
            free_module(module);
            continue;
        }
        forget_functions(module);
        if (symbols_too || is_spoiled(module))
            unload(module);
        if (module->image)
            module->image->process_gone = false;
        TABLE_ADD(table->modules, module);
    }
    table->unheld_count = 0;
    site_cache_free(table->sites);
    table->sites = site_cache_new();
}

void module_hold(struct module *module)
{
    if (module && module->references++ == 0)
        module->table->unheld_count--;
}

void module_release(struct module *module)
{
    if (module && --module->references == 0)
        module->table->unheld_count++;
}

static int64_t modified_ns(const struct image *image)
{
    struct stat status;
    if (!image || image->fd < 0 || fstat(image->fd, &status) < 0)
        return 0;
    return (int64_t)((uint64_t)status.st_mtim.tv_sec * 1000000000 +
                     (uint64_t)status.st_mtim.tv_nsec);
}

static enum runtime_id find_runtime(struct image *image)
{
    Elf64_Sym symbol;
    for (enum runtime_id id = RUNTIME_NONE + 1; image && id < RUNTIME_COUNT; id++)
        if (dynamic_lookup(image, runtimes[id]->eval_symbol, &symbol))
            return id;
    return RUNTIME_NONE;
}

static void open_image(struct module *module, pid_t pid, int root,
                       const struct proc_mapping *mapping)
{
    if (module->functions)
        site_cache_forget(module->table->sites, module);
    forget_functions(module);
    unload(module);
    image_free(module->image);
    module->image = module_source_open(pid, root, mapping);
    module->modified_ns = modified_ns(module->image);
    module->runtime = find_runtime(module->image);
}

static struct module *find_or_add(struct module_table *table, const struct proc_mapping *mapping)
{
    AUTO_FREE char *path = module_source_path(mapping);
    struct module_key key = { mapping->device, mapping->inode, table_hash(path, strlen(path)) };
    struct module *module = TABLE_FIND(table->modules, key);
    if (!module) {
        module = xcalloc(1, sizeof *module);
        *module = (struct module){ .key = key, .table = table, .path = TAKE(path) };
        TABLE_ADD(table->modules, module);
        table->unheld_count++;
    }
    return module;
}

struct placement module_place(struct module_table *table, pid_t pid, int root,
                              const struct proc_mapping *mapping)
{
    struct placement placement = { .pid = pid, .root = root };
    if (mapping->inode == 0 && !text_equal(mapping->path, VDSO_PATH))
        return placement;
    struct module *module = find_or_add(table, mapping);
    /* A file that nobody has mapped any more may have been written over since. */
    if (!module->image ||
        (!module->references && module->modified_ns != modified_ns(module->image)))
        open_image(module, pid, root, mapping);
    module_hold(module);
    placement.module = module;
    if (!module->image ||
        !image_bias(module->image, mapping->start, mapping->offset, &placement.bias))
        placement.bias = mapping->start - mapping->offset;
    return placement;
}

/* An image in memory is read from the process that asks, which is the likeliest to be alive. */
static struct image *image_of(const struct placement *placement)
{
    struct image *image = placement->module->image;
    if (image && image->fd < 0) {
        image->pid = placement->pid;
        image->bias = placement->bias;
    }
    return image;
}

static void load(struct module *module, int root)
{
    struct image *image = module->image;
    struct budget *budget = module->table->budget;
    Elf64_Sym eval;
    module->is_loaded = true;
    if (!image_section(image, ".symtab"))
        module->debug = debug_file_open(image, root, module->path);
    module->symbols = symbols_load(module->debug ? module->debug : image, budget);
    module->cfi = cfi_open(image, budget);
    module->golang = golang_open(image);
    /* From here on it is read in small pieces, and reading ahead would fill the page cache. */
    posix_fadvise(image->fd, 0, 0, POSIX_FADV_RANDOM);
    if (!module->runtime || !dynamic_lookup(image, runtimes[module->runtime]->eval_symbol, &eval))
        return;
    module->has_handlers = eval.st_size <= MAX_SPLIT_LOOP_BYTES;
    if (module->cfi && !module->has_handlers)
        module->eval_cold_start = cold_part_find(image, module->cfi, &eval);
}

/* By name in any module, since one that does not export the loop may still have it. */
static enum runtime_id find_eval(const struct module *module, const struct function *function)
{
    for (enum runtime_id id = RUNTIME_NONE + 1; id < RUNTIME_COUNT; id++) {
        const char *suffix = text_after(function->name, runtimes[id]->eval_symbol);
        if (suffix && (*suffix == '\0' || *suffix == '.'))
            return id;
    }
    bool is_cold_part =
        !function->name && module->eval_cold_start && function->address == module->eval_cold_start;
    return is_cold_part ? module->runtime : RUNTIME_NONE;
}

/* Where CFI says that a nameless function starts keeps it in one piece. */
static struct known_function *function_at(struct module *module, uint64_t address)
{
    uint64_t start;
    bool is_go = module->golang && golang_find(module->golang, address, &start);
    bool has_symbol = !is_go && module->symbols && symbols_find(module->symbols, address, &start);
    if (!is_go && !has_symbol)
        start = module->cfi ? cfi_function_start(module->cfi, address) : address;
    struct known_function *known = TABLE_FIND(module->functions, start);
    if (known)
        return known;

    known = xcalloc(1, sizeof *known);
    known->key = start;
    known->function =
        (struct function){ .kind = FRAME_NATIVE, .file = module->path, .address = start };
    if (is_go || has_symbol)
        known->function.name =
            is_go ? golang_name(module->golang, address) : symbols_name(module->symbols, start);
    known->function.eval_of = find_eval(module, &known->function);
    /* Once they are stripped, a handler is known only by having the loop as its caller. */
    if (module->has_handlers && !known->function.name)
        known->function.handler_of = module->runtime;
    for (enum runtime_id id = RUNTIME_NONE + 1; id < RUNTIME_COUNT; id++) {
        if (text_after(known->function.name, runtimes[id]->handler_prefix))
            known->function.handler_of = id;
        known->function.switches_stacks |=
            strstr(known->function.file, runtimes[id]->stack_switcher) != NULL;
    }
    TABLE_ADD(module->functions, known);
    module->table->function_count++;
    return known;
}

static const struct rule *rule_at(struct module *module, struct known_function *known,
                                  uint64_t address)
{
    if (address >= known->rule_start && address < known->rule_end)
        return known->rule;
    uint64_t end = address + 1;
    struct rule *rule = module->cfi ? cfi_rule(module->cfi, address, &end) : NULL;
    if (!rule && module->golang)
        rule = golang_rule(module->golang, address);
    known->rule = site_cache_take_rule(module->table->sites, rule);
    known->rule_start = address;
    known->rule_end = end;
    return known->rule;
}

struct site module_site(const struct placement *placement, uint64_t address)
{
    struct module *module = placement->module;
    address -= placement->bias;
    struct site site = site_cache_find(module->table->sites, module, address);
    if (site.function)
        return site;

    if (image_of(placement) && !module->is_loaded)
        load(module, placement->root);
    struct known_function *known = function_at(module, address);
    site = (struct site){ &known->function, rule_at(module, known, address) };
    site_cache_add(module->table->sites, module, address, site);
    return site;
}

bool module_follows_call(const struct placement *placement, uint64_t address, uint64_t *callee)
{
    struct image *image = image_of(placement);
    uint8_t code[CALL_MAX_BYTES];
    if (!image ||
        !image_read_address(image, address - placement->bias - sizeof code, code, sizeof code))
        return false;
    int64_t distance = arch_call_distance(code);
    *callee = distance ? address + (uint64_t)distance : 0;
    return arch_ends_in_call(code);
}

uint64_t module_export(const struct placement *placement, const char *name)
{
    struct image *image = image_of(placement);
    Elf64_Sym symbol;
    return image && dynamic_lookup(image, name, &symbol) ? placement->bias + symbol.st_value : 0;
}

enum runtime_id module_runtime(const struct module *module)
{
    return module ? module->runtime : RUNTIME_NONE;
}
