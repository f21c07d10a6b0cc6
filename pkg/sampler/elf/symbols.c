#include "sampler/elf/symbols.h"

#include "base/memory.h"
#include "sampler/elf/demangle.h"
#include "sampler/elf/dynamic.h"

#include <string.h>
#include <sys/param.h>

enum {
    MAX_SYMBOLS = 4 << 20,
    MAX_ALIASES = 8,
    CHUNK_SYMBOLS = 2048,
    SYMBOLS_PER_BUCKET = 32,
};

struct entry {
    uint32_t start; /* from the object's first address */
    uint32_t size;
    uint32_t name;
};

struct symbols {
    struct image *image;
    struct symbol_table table;
    uint64_t base;
    /* A capture asks for few of half a million entries. So they are not sorted, but only grouped
     * into buckets of equal stretches of code. */
    struct entry *entries;
    uint32_t *bucket_starts; /* indexes of entries, and then their count */
    uint32_t bucket_count;
    uint32_t bucket_bytes;
};

static bool find_section_table(const struct image *image, const char *name,
                               struct symbol_table *table)
{
    const Elf64_Shdr *section = image_section(image, name);
    if (!section || section->sh_link >= image->section_count)
        return false;
    const Elf64_Shdr *names = &image->sections[section->sh_link];
    *table = (struct symbol_table){ section->sh_offset, section->sh_size / sizeof(Elf64_Sym),
                                    names->sh_offset, names->sh_size };
    return true;
}

static size_t bucket_of(const struct symbols *symbols, uint32_t start)
{
    return MIN(start / symbols->bucket_bytes, symbols->bucket_count - 1);
}

static void count_entry(struct symbols *symbols, struct entry entry)
{
    symbols->bucket_starts[bucket_of(symbols, entry.start)]++;
}

/* Fills each bucket from its end. The file may have changed since its entries were counted. */
static void place_entry(struct symbols *symbols, struct entry entry)
{
    uint32_t *next = &symbols->bucket_starts[bucket_of(symbols, entry.start)];
    if (*next > 0)
        symbols->entries[--*next] = entry;
}

static void visit_functions(struct symbols *symbols, void (*visit)(struct symbols *, struct entry))
{
    const struct symbol_table *table = &symbols->table;
    AUTO_FREE Elf64_Sym *chunk = xcalloc(CHUNK_SYMBOLS, sizeof *chunk);
    for (uint64_t done = 0; done < table->count; done += CHUNK_SYMBOLS) {
        size_t count = MIN(table->count - done, CHUNK_SYMBOLS);
        if (!image_read(symbols->image, table->position + done * sizeof *chunk, chunk,
                        count * sizeof *chunk))
            return;
        for (const Elf64_Sym *symbol = chunk; symbol < chunk + count; symbol++) {
            unsigned type = ELF64_ST_TYPE(symbol->st_info);
            uint64_t start = symbol->st_value - symbols->base;
            if ((type == STT_FUNC || type == STT_GNU_IFUNC) && symbol->st_shndx != SHN_UNDEF &&
                start <= UINT32_MAX && symbol->st_size <= UINT32_MAX &&
                symbol->st_name < table->names_size)
                visit(symbols, (struct entry){ (uint32_t)start, (uint32_t)symbol->st_size,
                                               symbol->st_name });
        }
    }
}

static uint32_t code_end(const struct symbols *symbols)
{
    uint64_t end = 0;
    for (size_t i = 0; i < symbols->image->segment_count; i++) {
        const Elf64_Phdr *segment = &symbols->image->segments[i];
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X)
            end = MAX(end, segment->p_vaddr + segment->p_memsz - symbols->base);
    }
    return (uint32_t)MIN(end, UINT32_MAX - 1);
}

static void fill_buckets(struct symbols *symbols)
{
    symbols->bucket_count = (uint32_t)(symbols->table.count / SYMBOLS_PER_BUCKET + 1);
    symbols->bucket_bytes = code_end(symbols) / symbols->bucket_count + 1;
    uint32_t *starts = symbols->bucket_starts = xcalloc(symbols->bucket_count + 1, sizeof *starts);
    visit_functions(symbols, count_entry);
    for (size_t i = 0; i < symbols->bucket_count; i++)
        starts[i + 1] += starts[i];
    symbols->entries = xcalloc(starts[symbols->bucket_count] + 1, sizeof *symbols->entries);
    visit_functions(symbols, place_entry);
}

struct symbols *symbols_load(struct image *image, struct budget *budget)
{
    struct symbol_table table;
    if (!find_section_table(image, ".symtab", &table) &&
        !find_section_table(image, ".dynsym", &table) && !dynamic_table(image, &table))
        return NULL;
    if (table.count == 0 || table.count > MAX_SYMBOLS ||
        !budget_allows(budget, table.count * sizeof(struct entry)))
        return NULL;

    struct symbols *symbols = xcalloc(1, sizeof *symbols);
    symbols->image = image;
    symbols->table = table;
    symbols->base = image_segment(image, PT_LOAD)->p_vaddr;
    fill_buckets(symbols);
    return symbols;
}

void symbols_free(struct symbols *symbols)
{
    if (!symbols)
        return;
    free(symbols->entries);
    free(symbols->bucket_starts);
    free(symbols);
}

/* The longest of the entries that start last, at or before the offset. May be NULL. */
static const struct entry *last_up_to(const struct symbols *symbols, uint32_t offset)
{
    const uint32_t *starts = symbols->bucket_starts;
    const struct entry *last = NULL;
    for (size_t bucket = bucket_of(symbols, offset) + 1; !last && bucket-- > 0;) {
        for (size_t i = starts[bucket]; i < starts[bucket + 1]; i++) {
            const struct entry *entry = &symbols->entries[i];
            if (entry->start <= offset &&
                (!last || entry->start > last->start ||
                 (entry->start == last->start && entry->size > last->size)))
                last = entry;
        }
    }
    return last;
}

static bool has_any_after(const struct symbols *symbols, uint32_t offset)
{
    return last_up_to(symbols, UINT32_MAX)->start > offset;
}

bool symbols_find(const struct symbols *symbols, uint64_t address, uint64_t *start)
{
    uint64_t offset = address - symbols->base;
    const struct entry *entry = offset <= UINT32_MAX ? last_up_to(symbols, (uint32_t)offset) : NULL;
    if (!entry)
        return false;
    *start = symbols->base + entry->start;
    /* Assembly often gives no size. It ends at the next symbol, if none was stripped. */
    return entry->size
               ? offset - entry->start < entry->size
               : image_section(symbols->image, ".symtab") && has_any_after(symbols, entry->start);
}

/* Of `__libc_malloc`, `__GI___libc_malloc` and `malloc`, people know the last. */
static bool is_plainer(const char *name, const char *other)
{
    size_t underscores = strspn(name, "_");
    size_t other_underscores = strspn(other, "_");
    return underscores != other_underscores ? underscores < other_underscores
                                            : strlen(name) < strlen(other);
}

char *symbols_name(const struct symbols *symbols, uint64_t start)
{
    AUTO_FREE char *best = NULL;
    const uint32_t *bucket =
        &symbols->bucket_starts[bucket_of(symbols, (uint32_t)(start - symbols->base))];
    for (size_t i = bucket[0], aliases = 0; i < bucket[1] && aliases < MAX_ALIASES; i++) {
        const struct entry *entry = &symbols->entries[i];
        if (symbols->base + entry->start != start)
            continue;
        aliases++;
        AUTO_FREE char *name =
            image_read_text(symbols->image, symbols->table.names_position + entry->name);
        if (!name)
            continue;
        name[strcspn(name, "@")] = '\0';
        if (!best || is_plainer(name, best)) {
            free(best);
            best = TAKE(name);
        }
    }
    return best ? demangle(best) : NULL;
}
