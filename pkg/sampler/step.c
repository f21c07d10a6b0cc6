#include "sampler/step.h"

#include <dwarf.h>

enum {
    MAX_OPERANDS = 16,
};

struct machine {
    const struct rule *rule;
    struct stack_memory *memory;
    const struct registers *registers;
    uint64_t cfa;
    uint64_t *operands;
    size_t count;
};

static bool push(struct machine *machine, uint64_t value)
{
    if (machine->count == MAX_OPERANDS)
        return false;
    machine->operands[machine->count++] = value;
    return true;
}

static bool push_register(struct machine *machine, uint64_t number, uint64_t offset)
{
    uint64_t value;
    return registers_get(machine->registers, number, &value) && push(machine, value + offset);
}

static bool combine(uint8_t code, uint64_t *left, uint64_t right)
{
    switch (code) {
    case DW_OP_plus:
        *left += right;
        return true;
    case DW_OP_minus:
        *left -= right;
        return true;
    case DW_OP_mul:
        *left *= right;
        return true;
    case DW_OP_and:
        *left &= right;
        return true;
    case DW_OP_shl:
        *left <<= right % 64;
        return true;
    case DW_OP_ge:
        *left = (int64_t)*left >= (int64_t)right;
        return true;
    default:
        return false;
    }
}

/* The operations that compilers, PLTs, signal trampolines and OpenSSL's assembly use. */
static bool execute(struct machine *machine, const struct operation *operation)
{
    uint8_t code = operation->code;
    if (code >= DW_OP_lit0 && code <= DW_OP_lit31)
        return push(machine, code - DW_OP_lit0);
    if (code >= DW_OP_const1u && code <= DW_OP_consts)
        return push(machine, operation->operand);
    if (code >= DW_OP_breg0 && code <= DW_OP_breg31)
        return push_register(machine, code - DW_OP_breg0, operation->operand);
    if (code == DW_OP_bregx)
        return push_register(machine, operation->operand, operation->second_operand);
    if (code == DW_OP_call_frame_cfa)
        return push(machine, machine->cfa);
    if (machine->count == 0)
        return false;

    uint64_t *top = &machine->operands[machine->count - 1];
    if (code == DW_OP_deref)
        return stack_memory_read(machine->memory, *top, top);
    if (code == DW_OP_plus_uconst)
        return combine(DW_OP_plus, top, operation->operand);
    machine->count--;
    return code == DW_OP_drop || (machine->count > 0 && combine(code, top - 1, *top));
}

static bool run(struct machine *machine, const struct location *location, uint64_t *result)
{
    machine->count = 0;
    for (int i = 0; i < location->operation_count; i++)
        if (!execute(machine, &machine->rule->operations[location->offset + i]))
            return false;
    if (machine->count == 0)
        return false;
    *result = machine->operands[machine->count - 1];
    return true;
}

/* Gives the value, or for a saved register its address. */
static inline bool evaluate(struct machine *machine, const struct location *location,
                            uint64_t *result)
{
    if (location->kind == LOCATION_SAVED_AT_CFA)
        *result = machine->cfa;
    else if (location->kind != LOCATION_REGISTER)
        return run(machine, location, result);
    else if (!registers_get(machine->registers, location->base, result))
        return false;
    *result += (uint64_t)location->offset;
    return true;
}

static void restore(struct machine *machine, const struct location *location,
                    struct registers *caller, uint64_t *return_slot)
{
    uint64_t value;
    bool is_known = evaluate(machine, location, &value);
    if (is_known &&
        (location->kind == LOCATION_SAVED_AT_CFA || location->kind == LOCATION_SAVED_EXPRESSION)) {
        /* In an epilogue the rule still names the slot of a register that was popped from it. */
        if (value < machine->memory->address && location->target != REGISTER_RETURN)
            return;
        if (location->target == REGISTER_RETURN)
            *return_slot = value;
        is_known = stack_memory_read(machine->memory, value, &value);
    }
    if (is_known)
        registers_set(caller, location->target, value);
    else
        caller->known &= ~(UINT64_C(1) << location->target);
}

bool step_to_caller(const struct rule *rule, struct stack_memory *memory,
                    struct registers *registers, uint64_t *return_slot)
{
    uint64_t operands[MAX_OPERANDS];
    struct machine machine = { rule, memory, registers, .operands = operands };
    if (!evaluate(&machine, &rule->cfa, &machine.cfa))
        return false;
    struct registers caller = *registers;
    registers_set(&caller, REGISTER_SP, machine.cfa);
    *return_slot = 0;
    for (size_t i = 0; i < rule->saved_count; i++)
        restore(&machine, &rule->saved[i], &caller, return_slot);

    uint64_t pc;
    if (!registers_get(&caller, REGISTER_RETURN, &pc))
        return false;
    registers_set(&caller, REGISTER_PC, pc & ARCH_ADDRESS_MASK);
    if (caller.value[REGISTER_SP] == registers->value[REGISTER_SP] &&
        caller.value[REGISTER_PC] == registers->value[REGISTER_PC])
        return false;
    *registers = caller;
    return true;
}
