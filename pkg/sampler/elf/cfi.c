/* libdw runs the CFI programs. Given a whole object it would map or copy all of .eh_frame, tens
 * of megabytes for one large library, so it gets a tiny object that holds only the entry needed. */
#include "sampler/elf/cfi.h"

#include "base/buffer.h"
#include "sampler/arch.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <string.h>

enum {
    USUAL_ENTRY_BYTES = 512,
    MAX_ENTRY_BYTES = 256 << 10,
    MAX_UNINDEXED_BYTES = 8 << 20,
    MAX_OPERATIONS = 128,
};

/* .eh_frame_hdr, in the one encoding that linkers write. Its rows give a function and its FDE,
 * both from the address of this header. */
struct index_header {
    uint8_t version;
    uint8_t pointer_encoding;
    uint8_t count_encoding;
    uint8_t row_encoding;
    int32_t frames;
    uint32_t count;
};

struct wrapper_header {
    Elf64_Ehdr header;
    Elf64_Shdr sections[3];
    char names[16];
};

struct wrapper {
    struct buffer bytes;
    Elf *elf;
    Dwarf_CFI *frames;
};

struct cfi {
    struct image *image;
    uint64_t index_address;
    struct image_table index;
    uint64_t cie_address; /* of the latest, which most entries share */
    struct buffer cie;
    struct wrapper whole; /* for an object with no index, as static programs often are */
};

static void wrapper_close(struct wrapper *wrapper)
{
    if (wrapper->frames)
        dwarf_cfi_end(wrapper->frames);
    elf_end(wrapper->elf);
    buffer_free(&wrapper->bytes);
}

/* Makes an object whose .eh_frame, at `address`, is `content`. */
static bool wrapper_open(struct wrapper *wrapper, uint64_t address, const void *content,
                         size_t size)
{
    struct wrapper_header start = {
        .header = { .e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
                                 EV_CURRENT },
                    .e_type = ET_DYN,
                    .e_machine = ARCH_ELF_MACHINE,
                    .e_version = EV_CURRENT,
                    .e_shoff = offsetof(struct wrapper_header, sections),
                    .e_ehsize = sizeof(Elf64_Ehdr),
                    .e_shentsize = sizeof(Elf64_Shdr),
                    .e_shnum = ARRAY_LENGTH(start.sections),
                    .e_shstrndx = 1 },
        .sections[1] = { .sh_type = SHT_STRTAB,
                         .sh_offset = offsetof(struct wrapper_header, names),
                         .sh_size = sizeof start.names },
        .sections[2] = { .sh_name = 1,
                         .sh_type = SHT_PROGBITS,
                         .sh_addr = address,
                         .sh_offset = sizeof start,
                         .sh_size = size },
        .names = "\0.eh_frame",
    };
    buffer_append(&wrapper->bytes, &start, sizeof start);
    buffer_append(&wrapper->bytes, content, size);
    wrapper->elf = elf_memory(wrapper->bytes.data, wrapper->bytes.size);
    wrapper->frames = dwarf_getcfi_elf(wrapper->elf);
    return wrapper->frames != NULL;
}

static bool open_index(struct cfi *cfi)
{
    const Elf64_Phdr *segment = image_segment(cfi->image, PT_GNU_EH_FRAME);
    struct index_header header;
    if (!segment || !image_read_address(cfi->image, segment->p_vaddr, &header, sizeof header) ||
        header.version != 1 || header.count_encoding != DW_EH_PE_udata4 ||
        header.row_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4))
        return false;
    cfi->index_address = segment->p_vaddr;
    cfi->index = (struct image_table){ segment->p_vaddr + sizeof header, header.count };
    return header.count > 0;
}

static bool open_whole(struct cfi *cfi, struct budget *budget)
{
    const Elf64_Shdr *section = image_section(cfi->image, ".eh_frame");
    if (!section || section->sh_size > MAX_UNINDEXED_BYTES ||
        !budget_allows(budget, 4 * section->sh_size))
        return false;
    AUTO_FREE char *content = xcalloc(section->sh_size + 1, 1);
    return image_read(cfi->image, section->sh_offset, content, section->sh_size) &&
           wrapper_open(&cfi->whole, section->sh_addr, content, section->sh_size);
}

struct cfi *cfi_open(struct image *image, struct budget *budget)
{
    elf_version(EV_CURRENT);
    struct cfi *cfi = xcalloc(1, sizeof *cfi);
    cfi->image = image;
    if (open_index(cfi) || open_whole(cfi, budget))
        return cfi;
    cfi_free(cfi);
    return NULL;
}

void cfi_free(struct cfi *cfi)
{
    if (!cfi)
        return;
    wrapper_close(&cfi->whole);
    image_table_free(&cfi->index);
    buffer_free(&cfi->cie);
    free(cfi);
}

/* Appends a CIE or an FDE, each of which starts with its length. Most take one read. */
static bool append_entry(struct image *image, uint64_t address, struct buffer *out)
{
    uint8_t start[USUAL_ENTRY_BYTES];
    uint64_t position;
    uint32_t length;
    size_t got = image_position(image, address, &position)
                     ? image_read_some(image, position, start, sizeof start)
                     : 0;
    if (got < sizeof length)
        return false;
    memcpy(&length, start, sizeof length);
    if (length < sizeof(uint32_t) || length > MAX_ENTRY_BYTES)
        return false;
    size_t size = sizeof length + length;
    AUTO_FREE uint8_t *whole = size > got ? xcalloc(size, 1) : NULL;
    if (whole && !image_read(image, position, whole, size))
        return false;
    buffer_append(out, whole ?: start, size);
    return true;
}

static bool read_cie(struct cfi *cfi, uint64_t address)
{
    if (TAKE_VALUE(cfi->cie_address, address) != address)
        buffer_clear(&cfi->cie);
    return cfi->cie.size > 0 || append_entry(cfi->image, address, &cfi->cie);
}

/* The FDE keeps its address, which its pointers are relative to. Its CIE moves up next to it. */
static bool wrap_entry(struct cfi *cfi, uint64_t fde, struct wrapper *wrapper)
{
    AUTO_BUFFER struct buffer entry = { 0 };
    AUTO_BUFFER struct buffer content = { 0 };
    uint32_t back_to_cie;
    if (!append_entry(cfi->image, fde, &entry))
        return false;
    memcpy(&back_to_cie, entry.data + sizeof(uint32_t), sizeof back_to_cie);
    if (!read_cie(cfi, fde + sizeof(uint32_t) - back_to_cie))
        return false;
    size_t cie_size = cfi->cie.size;
    buffer_append(&content, cfi->cie.data, cie_size);
    back_to_cie = (uint32_t)(cie_size + sizeof(uint32_t));
    memcpy(entry.data + sizeof(uint32_t), &back_to_cie, sizeof back_to_cie);
    buffer_append(&content, entry.data, entry.size);
    return wrapper_open(wrapper, fde - cie_size, content.data, content.size);
}

struct draft {
    struct location saved[REGISTER_COUNT];
    size_t saved_count;
    struct operation operations[MAX_OPERATIONS];
    size_t operation_count;
};

static bool is_small(uint64_t offset)
{
    return (int64_t)offset == (int32_t)offset;
}

/* `kind` is what the expression would be, if it has none of the simple forms. */
static bool translate(struct draft *draft, const Dwarf_Op *ops, size_t count,
                      enum location_kind kind, struct location *out)
{
    bool is_saved = kind == LOCATION_SAVED_EXPRESSION;
    if (count == 1 && ops[0].number < REGISTER_COUNT && is_small(ops[0].number2) &&
        ops[0].atom == (is_saved ? DW_OP_regx : DW_OP_bregx)) {
        *out = (struct location){ .kind = LOCATION_REGISTER,
                                  .base = (uint8_t)ops[0].number,
                                  .offset = is_saved ? 0 : (int32_t)ops[0].number2 };
        return true;
    }
    if (is_saved && count == 2 && ops[0].atom == DW_OP_call_frame_cfa &&
        ops[1].atom == DW_OP_plus_uconst && is_small(ops[1].number)) {
        *out = (struct location){ .kind = LOCATION_SAVED_AT_CFA, .offset = (int32_t)ops[1].number };
        return true;
    }
    if (count > MAX_OPERATIONS - draft->operation_count)
        return false;
    *out = (struct location){ .kind = (uint8_t)kind,
                              .operation_count = (uint8_t)count,
                              .offset = (int32_t)draft->operation_count };
    for (size_t i = 0; i < count; i++)
        draft->operations[draft->operation_count++] =
            (struct operation){ ops[i].atom, ops[i].number, ops[i].number2 };
    return true;
}

static bool add_register(struct draft *draft, Dwarf_Frame *frame, int number, bool *is_undefined)
{
    Dwarf_Op storage[3];
    Dwarf_Op *ops;
    size_t count;
    if (dwarf_frame_register(frame, number, storage, &ops, &count) < 0)
        return false;
    *is_undefined = count == 0 && ops != NULL;
    if (count == 0)
        return true;
    bool is_value = ops[count - 1].atom == DW_OP_stack_value;
    /* That the stack pointer becomes the CFA is the unwinder's default. */
    if (number == REGISTER_SP && is_value && count == 2)
        return true;
    struct location *location = &draft->saved[draft->saved_count++];
    if (!translate(draft, ops, count - is_value,
                   is_value ? LOCATION_EXPRESSION : LOCATION_SAVED_EXPRESSION, location))
        return false;
    location->target = (uint8_t)number;
    return true;
}

static struct rule *rule_at(Dwarf_CFI *frames, uint64_t address, uint64_t *end)
{
    AUTO_FREE Dwarf_Frame *frame = NULL;
    struct draft draft = { .saved_count = 0 };
    struct rule head = { 0 };
    Dwarf_Op *ops;
    size_t count;
    /* The start that libdw gives is too early after DW_CFA_restore_state, so it is not used. */
    if (dwarf_cfi_addrframe(frames, address, &frame) != 0 ||
        dwarf_frame_info(frame, NULL, end, &head.is_signal_frame) < 0 ||
        dwarf_frame_cfa(frame, &ops, &count) < 0 ||
        !translate(&draft, ops, count, LOCATION_EXPRESSION, &head.cfa))
        return NULL;
    for (int number = 0; number < REGISTER_COUNT; number++) {
        bool is_undefined;
        if (!add_register(&draft, frame, number, &is_undefined))
            return NULL;
        head.is_root |= is_undefined && number == REGISTER_RETURN;
    }

    struct rule *rule = xcalloc(1, sizeof *rule + draft.saved_count * sizeof *rule->saved);
    *rule = head;
    rule->saved_count = (uint8_t)draft.saved_count;
    memcpy(rule->saved, draft.saved, draft.saved_count * sizeof *rule->saved);
    if (draft.operation_count) {
        rule->operations = xcalloc(draft.operation_count, sizeof *rule->operations);
        memcpy(rule->operations, draft.operations,
               draft.operation_count * sizeof *rule->operations);
    }
    return rule;
}

static bool find_row(struct cfi *cfi, uint64_t address, struct image_row *row)
{
    return image_search(cfi->image, &cfi->index, (int64_t)(address - cfi->index_address), row);
}

struct rule *cfi_rule(struct cfi *cfi, uint64_t address, uint64_t *end)
{
    if (cfi->whole.frames)
        return rule_at(cfi->whole.frames, address, end);

    AUTO(wrapper_close) struct wrapper wrapper = { 0 };
    struct image_row row;
    if (!find_row(cfi, address, &row) ||
        !wrap_entry(cfi, cfi->index_address + (uint64_t)row.value, &wrapper))
        return NULL;
    return rule_at(wrapper.frames, address, end);
}

uint64_t cfi_function_start(struct cfi *cfi, uint64_t address)
{
    struct image_row row;
    return find_row(cfi, address, &row) ? cfi->index_address + (uint64_t)row.key : address;
}

void rule_free(struct rule *rule)
{
    if (rule)
        free(rule->operations);
    free(rule);
}
