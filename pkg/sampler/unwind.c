#include "sampler/unwind.h"

#include "sampler/step.h"

enum {
    /* A frame pointer further away than this may well be that of a caller further out. */
    NEAR_FRAME_BYTES = 1024,
    SEARCH_BYTES = 128 << 10,
    /* Bounds the searches of one stack, in look-ups. */
    SEARCH_EFFORT = 1024,
    TRIAL_STEPS = 12,
    /* A signal's frame, with all registers, is smaller than this. */
    SIGNAL_FRAME_BYTES = 32 << 10,
    /* Code that an interpreter has compiled keeps little on the stack, and a trampoline nothing. */
    COMPILED_FRAME_BYTES = 256,
    TRAMPOLINE_FRAME_BYTES = 16,
    SCRATCH_ALIGNMENT = 256,
    SAVED_REGISTERS_BYTES = 256,
};

struct walk {
    struct process *process;
    struct stack_memory *memory;
    int effort_left;
    uint64_t function_start; /* of the frame being left; 0 for generated code */
};

struct cursor {
    struct registers registers;
    bool has_called; /* its address follows a call, which may have been the function's last act */
};

enum search_result {
    SEARCH_FOUND,
    SEARCH_FAILED,
    SEARCH_NOTHING_LEFT, /* the rest of the stack holds nothing like a return address */
};

static uint64_t code_address(const struct cursor *cursor)
{
    return cursor->registers.value[REGISTER_PC] - cursor->has_called;
}

static struct site site_in(const struct mapping *mapping, uint64_t address)
{
    return mapping && mapping->placement.module ? module_site(&mapping->placement, address)
                                                : (struct site){ 0 };
}

static bool step_by_rule(struct walk *walk, const struct rule *rule, struct cursor *cursor,
                         uint64_t *return_slot)
{
    if (!rule || !step_to_caller(rule, walk->memory, &cursor->registers, return_slot))
        return false;
    cursor->has_called = !rule->is_signal_frame;
    return true;
}

static struct cursor cursor_at(uint64_t pc, uint64_t sp)
{
    struct cursor cursor = { .has_called = true };
    registers_set(&cursor.registers, REGISTER_PC, pc & ARCH_ADDRESS_MASK);
    registers_set(&cursor.registers, REGISTER_SP, sp);
    return cursor;
}

static bool step_by_frame_pointer(struct walk *walk, struct cursor *cursor, uint64_t max_distance)
{
    uint64_t fp;
    uint64_t caller_fp;
    uint64_t pc;
    if (!registers_get(&cursor->registers, REGISTER_FP, &fp) ||
        fp - cursor->registers.value[REGISTER_SP] > max_distance ||
        !stack_memory_read(walk->memory, fp, &caller_fp) ||
        !stack_memory_read(walk->memory, fp + sizeof fp, &pc) ||
        !process_mapping_at(walk->process, pc & ARCH_ADDRESS_MASK))
        return false;
    *cursor = cursor_at(pc, fp + 2 * sizeof fp);
    registers_set(&cursor->registers, REGISTER_FP, caller_fp);
    return true;
}

enum candidate {
    CANDIDATE_NONE,
    CANDIDATE_POSSIBLE, /* follows a call, in code whose CFI can put it to the test */
    CANDIDATE_CERTAIN,  /* follows a call of the very function that we are in */
};

static enum candidate judge_return(struct walk *walk, uint64_t address)
{
    const struct mapping *mapping = process_mapping_at(walk->process, address);
    uint64_t callee;
    if (!mapping || !mapping->placement.module)
        return CANDIDATE_NONE;
    walk->effort_left--;
    if (!module_follows_call(&mapping->placement, address, &callee))
        return CANDIDATE_NONE;
    if (site_in(mapping, address - 1).rule)
        return CANDIDATE_POSSIBLE;
    return callee && callee == walk->function_start ? CANDIDATE_CERTAIN : CANDIDATE_NONE;
}

/* The stack is full of return addresses from calls that are long over. From one of those, CFI
 * soon leads to something that is not code. */
static bool leads_on(struct walk *walk, struct cursor cursor)
{
    for (int steps = 0; steps < TRIAL_STEPS; steps++, walk->effort_left--) {
        const struct mapping *mapping = process_mapping_at(walk->process, code_address(&cursor));
        const struct rule *rule = site_in(mapping, code_address(&cursor)).rule;
        uint64_t slot;
        if (!mapping)
            return false;
        if (rule && rule->is_root)
            return true;
        if (!step_by_rule(walk, rule, &cursor, &slot))
            return steps > 0;
    }
    return true;
}

static bool try_caller(struct walk *walk, struct cursor *cursor, enum candidate candidate,
                       uint64_t pc, uint64_t sp)
{
    /* The callee may have left the frame pointer alone. If not, the trial shows it. */
    struct cursor caller = cursor_at(pc, sp);
    uint64_t fp;
    if (registers_get(&cursor->registers, REGISTER_FP, &fp))
        registers_set(&caller.registers, REGISTER_FP, fp);
    if (candidate == CANDIDATE_NONE || (candidate == CANDIDATE_POSSIBLE && !leads_on(walk, caller)))
        return false;
    *cursor = caller;
    return true;
}

/* Assembly such as OpenBLAS's moves the stack pointer far down to aligned scratch space, which is
 * full of old frames, and keeps the former one in a register. Its caller is in the same module. */
static bool step_over_scratch(struct walk *walk, struct cursor *cursor)
{
    uint64_t sp = cursor->registers.value[REGISTER_SP], former, pc;
    if (cursor->has_called || sp % SCRATCH_ALIGNMENT != 0)
        return false;
    const struct module *module =
        process_mapping_at(walk->process, code_address(cursor))->placement.module;
    for (unsigned number = 0; number < REGISTER_COUNT; number++) {
        if (!(ARCH_CALLEE_SAVED >> number & 1) ||
            !registers_get(&cursor->registers, number, &former) || former % sizeof pc != 0 ||
            former - sp < NEAR_FRAME_BYTES || former - sp > SEARCH_BYTES)
            continue;
        for (uint64_t slot = former;
             slot - former < SAVED_REGISTERS_BYTES && stack_memory_read(walk->memory, slot, &pc);
             slot += sizeof pc) {
            const struct mapping *mapping = process_mapping_at(walk->process, pc);
            if (mapping && mapping->placement.module == module &&
                try_caller(walk, cursor, judge_return(walk, pc), pc, slot + sizeof pc))
                return true;
        }
    }
    return false;
}

static enum search_result step_by_search(struct walk *walk, struct cursor *cursor)
{
    uint64_t sp = cursor->registers.value[REGISTER_SP];
    uint64_t pc;
    if (CALL_PUSHES_BYTES == 0 && !cursor->has_called &&
        registers_get(&cursor->registers, REGISTER_RETURN, &pc) &&
        try_caller(walk, cursor, judge_return(walk, pc & ARCH_ADDRESS_MASK), pc, sp))
        return SEARCH_FOUND;

    enum search_result at_end = SEARCH_NOTHING_LEFT;
    for (uint64_t slot = sp; slot - sp < SEARCH_BYTES && walk->effort_left > 0; slot += sizeof pc) {
        if (slot == walk->process->stack_start)
            return at_end;
        if (!stack_memory_read(walk->memory, slot, &pc))
            return walk->memory->is_cut_off || slot == sp ? SEARCH_FAILED : at_end;
        enum candidate candidate = judge_return(walk, pc & ARCH_ADDRESS_MASK);
        if (try_caller(walk, cursor, candidate, pc, slot + sizeof pc))
            return SEARCH_FOUND;
        if (candidate != CANDIDATE_NONE)
            at_end = SEARCH_FAILED;
    }
    return SEARCH_FAILED;
}

/* On arm64 a frame pointer may point anywhere in its frame, so it does not tell where the caller's
 * begins. The caller's own does, if its CFI says where in the frame that lies. */
static void mend_stack_pointer(struct walk *walk, struct cursor *caller)
{
    if (CALL_PUSHES_BYTES != 0)
        return;
    uint64_t address = code_address(caller);
    const struct rule *rule = site_in(process_mapping_at(walk->process, address), address).rule;
    if (!rule || rule->cfa.kind != LOCATION_REGISTER || rule->cfa.base != REGISTER_SP)
        return;
    for (size_t i = 0; i < rule->saved_count; i++) {
        if (rule->saved[i].target != REGISTER_FP || rule->saved[i].kind != LOCATION_SAVED_AT_CFA)
            continue;
        struct cursor mended = *caller;
        uint64_t cfa = caller->registers.value[REGISTER_FP] - (uint64_t)rule->saved[i].offset;
        mended.registers.value[REGISTER_SP] = cfa - (uint64_t)rule->cfa.offset;
        if (leads_on(walk, mended))
            *caller = mended;
    }
}

/* On arm64 a function that calls nothing, as in the vDSO, may have no frame at all. Then its return
 * address is only in a register, and the caller's registers are intact. */
static bool step_from_frameless(struct walk *walk, struct cursor *cursor)
{
    uint64_t pc;
    uint64_t fp;
    uint64_t saved_pc;
    if (CALL_PUSHES_BYTES != 0 || cursor->has_called ||
        !registers_get(&cursor->registers, REGISTER_RETURN, &pc) ||
        judge_return(walk, pc & ARCH_ADDRESS_MASK) != CANDIDATE_POSSIBLE)
        return false;
    if (registers_get(&cursor->registers, REGISTER_FP, &fp) &&
        stack_memory_read(walk->memory, fp + sizeof fp, &saved_pc) && saved_pc == pc)
        return false;
    struct cursor caller = { cursor->registers, true };
    registers_set(&caller.registers, REGISTER_PC, pc & ARCH_ADDRESS_MASK);
    if (!leads_on(walk, caller))
        return false;
    *cursor = caller;
    return true;
}

/* The loop's frame pointer is still in its register, or else saved in the frame being left. */
static bool try_evaluation(struct walk *walk, struct cursor *cursor, uint64_t pc, uint64_t sp)
{
    uint64_t fp = 0;
    registers_get(&cursor->registers, REGISTER_FP, &fp);
    for (uint64_t slot = sp - sizeof pc; fp - sp > NEAR_FRAME_BYTES;) {
        slot -= sizeof fp;
        if (slot < cursor->registers.value[REGISTER_SP] ||
            !stack_memory_read(walk->memory, slot, &fp))
            return try_caller(walk, cursor, CANDIDATE_POSSIBLE, pc, sp);
    }
    struct cursor caller = cursor_at(pc, sp);
    registers_set(&caller.registers, REGISTER_FP, fp);
    if (!leads_on(walk, caller))
        return false;
    *cursor = caller;
    return true;
}

/* Code that an evaluation loop has compiled and jumped to leaves the frame pointer as it is, so
 * following that would skip the loop. */
static bool step_to_evaluation(struct walk *walk, struct cursor *cursor)
{
    uint64_t sp = cursor->registers.value[REGISTER_SP], pc, callee;
    for (uint64_t slot = sp;
         slot - sp < COMPILED_FRAME_BYTES && stack_memory_read(walk->memory, slot, &pc);
         slot += sizeof pc) {
        const struct mapping *mapping = process_mapping_at(walk->process, pc);
        if (!mapping || !module_runtime(mapping->placement.module))
            continue;
        const struct function *function = site_in(mapping, pc - 1).function;
        if (function && function->eval_of &&
            module_follows_call(&mapping->placement, pc, &callee) && !callee &&
            try_evaluation(walk, cursor, pc, slot + sizeof pc))
            return true;
    }
    return false;
}

/* A frame with no room to save registers has left its caller's as they were. */
static void keep_registers(const struct registers *callee, struct registers *caller)
{
    if (caller->value[REGISTER_SP] - callee->value[REGISTER_SP] > TRAMPOLINE_FRAME_BYTES)
        return;
    uint64_t value;
    for (size_t number = 0; number < ARRAY_LENGTH(callee->value); number++)
        if (!registers_get(caller, number, &value) && registers_get(callee, number, &value))
            registers_set(caller, number, value);
}

static enum search_result step_without_rule(struct walk *walk, struct cursor *cursor)
{
    if (step_from_frameless(walk, cursor) || step_over_scratch(walk, cursor))
        return SEARCH_FOUND;
    if (step_by_frame_pointer(walk, cursor, NEAR_FRAME_BYTES)) {
        mend_stack_pointer(walk, cursor);
        return SEARCH_FOUND;
    }
    enum search_result result = step_by_search(walk, cursor);
    return result != SEARCH_FOUND && step_by_frame_pointer(walk, cursor, SEARCH_BYTES)
               ? SEARCH_FOUND
               : result;
}

/* Frames that were read after the sample count only if they lead to the root. */
static void drop_unconfirmed(struct native_stack *stack, const struct stack_memory *memory)
{
    if (stack->reaches_root || stack->count == UNWIND_MAX_FRAMES || memory->copied_size == 0)
        return;
    while (stack->count > 1 && stack->frames[stack->count - 1].registers.value[REGISTER_SP] >
                                   memory->address + memory->copied_size)
        stack->count--;
}

static bool leaves_signal_stack(const struct rule *rule, const struct native_frame *frame,
                                const struct cursor *caller)
{
    return rule->is_signal_frame &&
           caller->registers.value[REGISTER_SP] - frame->registers.value[REGISTER_SP] >
               SIGNAL_FRAME_BYTES;
}

void unwind(struct process *process, const struct registers *registers, struct stack_memory *memory,
            struct native_stack *stack)
{
    struct walk walk = { process, memory, SEARCH_EFFORT, 0 };
    struct cursor cursor = { *registers, false };
    AUTO(stack_memory_free) struct stack_memory interrupted = { 0 };
    size_t handler_frames = 0;
    bool has_used_rule = false;
    stack->count = 0;
    stack->reaches_root = false;
    const struct mapping *mapping = NULL;
    while (stack->count < UNWIND_MAX_FRAMES && !stack->reaches_root) {
        uint64_t address = code_address(&cursor);
        if (!mapping || address < mapping->start || address >= mapping->end)
            mapping = process_mapping_at(process, address);
        if (!mapping)
            break;
        struct site site = site_in(mapping, address);
        const struct rule *rule = site.rule;
        struct function *function =
            site.function ? site.function : process_jit_function(process, address);
        __builtin_prefetch(&function->generation);
        stack->frames[stack->count++] = (struct native_frame){ function, cursor.registers };

        uint64_t return_slot;
        if (rule && rule->is_root) {
            stack->reaches_root = true;
        } else if (step_by_rule(&walk, rule, &cursor, &return_slot)) {
            has_used_rule = true;
            stack_memory_add_return_slot(walk.memory, return_slot);
            stack->reaches_root =
                cursor.registers.value[REGISTER_PC] == 0 && !walk.memory->is_cut_off;
            if (!handler_frames &&
                leaves_signal_stack(rule, &stack->frames[stack->count - 1], &cursor)) {
                handler_frames = stack->count;
                walk.memory = &interrupted;
                stack_memory_reset(&interrupted, memory->pid, cursor.registers.value[REGISTER_SP],
                                   NULL, 0, true);
            }
        } else {
            walk.function_start = site.function ? mapping->placement.bias + function->address : 0;
            /* The interpreter may call a trampoline, which calls the loop in its turn. */
            bool calls_loop = stack->count > 1 && stack->frames[stack->count - 2].function->eval_of;
            if (!site.function && !calls_loop && step_to_evaluation(&walk, &cursor))
                continue;
            enum search_result result = step_without_rule(&walk, &cursor);
            if (!site.function && result == SEARCH_FOUND)
                keep_registers(&stack->frames[stack->count - 1].registers, &cursor.registers);
            if (result == SEARCH_FAILED)
                break;
            /* musl and the dynamic loader start in code that has no CFI to mark it as the root. */
            if (result == SEARCH_NOTHING_LEFT) {
                stack->reaches_root = has_used_rule && !rule;
                break;
            }
        }
    }
    /* The interrupted function is known from the signal's frame, and its callers are read later. */
    if (!handler_frames)
        drop_unconfirmed(stack, memory);
    else if (!stack->reaches_root && stack->count > handler_frames)
        stack->count = handler_frames + 1;
}
