#include "sampler/runtimes/python/bytecode_pointer.h"

#include "base/memory.h"
#include "sampler/runtimes/python/code_search.h"

#include <sys/param.h>

/* The pointer is past the current instruction, by at most its inline cache. */
#define MAX_LEAD 22
#define TRUSTED_VOTES 3
#define MAX_CREDIT 16
#define EAGER_VISITS 32
#define VISITS_PER_LESSON 16

void call_words_collect(struct call_words *words, const struct runtime_sample *sample, size_t call)
{
    const struct runtime_call *native = &sample->calls[call];
    words->pc = native->pc;
    words->sp = native->sp;
    words->below = 0;
    words->count = RUNTIME_MAX_REGISTERS;
    memcpy(words->words, native->registers, sizeof(native->registers));

    uint64_t start = native->sp - sample->stack_address;
    if (start >= sample->stack_size || native->cfa < native->sp)
        return;
    if (start >= sizeof(uint64_t))
        words->below = load_word(sample->stack, start - sizeof(uint64_t));
    size_t slots = MIN(native->cfa - native->sp, sample->stack_size - start) / sizeof(uint64_t);
    slots = MIN(slots, MAX_CALL_WORDS - words->count);
    memcpy(words->words + words->count, (const uint8_t *)sample->stack + start,
           slots * sizeof(uint64_t));
    words->count += slots;
}

bool call_words_have(const struct call_words *words, uint64_t value)
{
    for (size_t i = 0; i < words->count; i++)
        if (words->words[i] == value)
            return true;
    return false;
}

static struct pointer_site *slot_of(struct pointer_sites *sites, uint64_t pc)
{
    return &sites->sites[((pc * UINT64_C(0x9e3779b97f4a7c15)) >> 40) % ARRAY_LENGTH(sites->sites)];
}

static const struct pointer_site *site_of(struct pointer_sites *sites, uint64_t pc)
{
    static const struct pointer_site unknown;
    const struct pointer_site *site = slot_of(sites, pc);
    return site->pc == pc ? site : &unknown;
}

/* NULL while another site has its slot. */
static struct pointer_site *claim_site(struct pointer_sites *sites, uint64_t pc)
{
    struct pointer_site *site = slot_of(sites, pc);
    if (site->pc != pc && site->credit > 1) {
        site->credit--;
        return NULL;
    }
    if (site->pc != pc)
        *site = (struct pointer_site){ .pc = pc };
    site->credit += site->credit < MAX_CREDIT;
    return site;
}

static struct pointer_site *build_of(struct pointer_sites *sites, const struct call_words *words)
{
    struct pointer_site *build = NULL;
    for (size_t i = 0; i < ARRAY_LENGTH(sites->builds); i++) {
        if (sites->builds[i].pc == words->count)
            return &sites->builds[i];
        if (!build || sites->builds[i].visits < build->visits)
            build = &sites->builds[i];
    }
    *build = (struct pointer_site){ .pc = words->count };
    return build;
}

static void vote(struct place_votes *places, size_t place)
{
    if (places->votes[place] == UINT8_MAX)
        for (size_t i = 0; i < MAX_CALL_WORDS; i++)
            places->votes[i] /= 2;
    if (++places->votes[place] > places->votes[places->best])
        places->best = (uint8_t)place;
}

static void demote(struct place_votes *places, size_t place)
{
    places->votes[place] /= 4;
    for (size_t other = 0; other < MAX_CALL_WORDS; other++)
        if (places->votes[other] > places->votes[places->best])
            places->best = (uint8_t)other;
}

uint64_t bytecode_pointer_of(const struct live_frame *frame)
{
    /* The start of the bytecode is often kept too, and says nothing of the place. */
    return frame->code->bytecode + MAX(frame->offset, 2);
}

static bool points_to(uint64_t word, const struct live_frame *frame)
{
    return word - bytecode_pointer_of(frame) <= MAX_LEAD;
}

/* A call keeps the address of its entry frame whichever it runs, so that one is given as 0. */
static void learn_frame(struct pointer_sites *sites, struct pointer_site *site,
                        const struct call_words *words, uint64_t frame)
{
    struct pointer_site *build = build_of(sites, words);
    build->visits++;
    for (size_t place = 0; frame && place < words->count; place++) {
        if (words->words[place] == frame) {
            vote(&site->frame, place);
            vote(&build->frame, place);
        }
    }
}

/* A leftover of the next instruction also lies within the lead, so the nearer slot wins a tie. */
static void vote_slot(struct place_votes *places, size_t slot, const uint64_t *values, size_t count)
{
    size_t place = RUNTIME_MAX_REGISTERS + slot;
    vote(places, place);
    size_t leading_slot = (size_t)places->best - RUNTIME_MAX_REGISTERS;
    if (leading_slot < count && places->votes[place] == places->votes[places->best] &&
        values[slot] < values[leading_slot])
        places->best = (uint8_t)place;
}

/* Slots are judged by what they hold now. By what they held at the sample, a leftover of the
 * previous function would look right whenever we are late by one turn of a loop. A leftover that
 * never changes is right whenever its function runs, so a slot loses votes if it is wrong where a
 * register may be right: at the sample, or now that the call stands at the same site. */
static void learn_slots(struct pointer_site *site, const struct call_words *words, pid_t pid,
                        const struct live_frame *frame, bool is_in_register)
{
    uint64_t now[1 + MAX_CALL_WORDS];
    size_t slots = words->count - RUNTIME_MAX_REGISTERS;
    if (!remote_read(pid, words->sp - sizeof(*now), now, (1 + slots) * sizeof(*now)))
        return;
    bool is_at_site = words->below && now[0] == words->below;
    for (size_t slot = 0; slot < slots; slot++) {
        size_t place = RUNTIME_MAX_REGISTERS + slot;
        bool is_right = points_to(now[1 + slot], frame);
        bool was_wrong = is_in_register && !points_to(words->words[place], frame);
        if (is_right && (is_at_site || now[1 + slot] == words->words[place]))
            vote_slot(&site->pointer, slot, now + 1, slots);
        else if (site->pointer.votes[place] && (was_wrong || (is_at_site && site->has_rivals)))
            demote(&site->pointer, place);
    }
}

void bytecode_pointer_learn(struct pointer_sites *sites, const struct call_words *words, pid_t pid,
                            const struct live_frame *frame)
{
    struct pointer_site *site = claim_site(sites, words->pc);
    if (!site)
        return;
    bool is_in_doubt = site->pointer.best >= RUNTIME_MAX_REGISTERS && site->has_rivals;
    if (++site->visits > EAGER_VISITS && site->visits % VISITS_PER_LESSON != 0 && !is_in_doubt)
        return;
    bool is_in_register = false;
    for (size_t place = 0; place < RUNTIME_MAX_REGISTERS; place++) {
        if (points_to(words->words[place], frame)) {
            vote(&site->pointer, place);
            is_in_register = true;
        }
    }
    /* However late we are, a register that has the leading slot's value is as right as that. */
    uint8_t leader = site->pointer.best;
    bool slot_leads = !is_in_register && leader >= RUNTIME_MAX_REGISTERS && leader < words->count &&
                      words->words[leader];
    for (size_t place = 0; slot_leads && place < RUNTIME_MAX_REGISTERS; place++) {
        if (words->words[place] == words->words[leader]) {
            vote(&site->pointer, place);
            site->has_rivals = true;
        }
    }
    learn_slots(site, words, pid, frame, is_in_register);
    site->has_rivals |= is_in_register;
    learn_frame(sites, site, words, frame->is_entry ? 0 : frame->address);
}

void bytecode_pointer_learn_caught(struct pointer_sites *sites, const struct call_words *words,
                                   uint64_t frame, uint64_t pointer)
{
    struct pointer_site *site = claim_site(sites, words->pc);
    if (!site)
        return;
    site->visits++;
    for (size_t place = 0; place < words->count; place++) {
        if (words->words[place] - pointer <= MAX_LEAD) {
            vote(&site->pointer, place);
            site->has_rivals |= place < RUNTIME_MAX_REGISTERS;
        }
    }
    learn_frame(sites, site, words, frame);
}

bool bytecode_pointer_is_known(struct pointer_sites *sites, uint64_t pc)
{
    const struct pointer_site *site = site_of(sites, pc);
    return site->visits > EAGER_VISITS && site->pointer.best < RUNTIME_MAX_REGISTERS;
}

/* A leftover may do as well as the true place for a while at one site, but not at all of them. */
uint64_t frame_pointer_find(struct pointer_sites *sites, const struct call_words *words)
{
    const struct place_votes *here = &site_of(sites, words->pc)->frame;
    const struct place_votes *anywhere = &build_of(sites, words)->frame;
    size_t best = here->best;
    for (size_t place = 0; place < words->count; place++)
        if (here->votes[place] >= here->votes[here->best] - here->votes[here->best] / 8 &&
            anywhere->votes[place] > anywhere->votes[best])
            best = place;
    return best < words->count && anywhere->votes[best] ? words->words[best] : 0;
}

static struct code_position position_at(const struct call_words *words, size_t place,
                                        const struct code_cache *codes)
{
    uint64_t instruction = place < words->count ? words->words[place] - 2 : 0;
    struct python_code *const *candidates = NULL;
    size_t count = codes_containing(codes, instruction, &candidates);
    for (size_t i = 0; i < count; i++) {
        struct python_code *code = candidates[i];
        /* To 3.10 bytecode may be shared, and the loop keeps the code object as well. */
        if (codes->image->minor > 10 || call_words_have(words, code->address))
            return (struct code_position){ code, (uint32_t)(instruction - code->bytecode) };
    }
    return (struct code_position){ 0 };
}

struct code_position bytecode_pointer_find(struct pointer_sites *sites,
                                           const struct call_words *words,
                                           const struct code_cache *codes)
{
    const struct place_votes *site = &site_of(sites, words->pc)->pointer;
    unsigned votes = site->votes[site->best];
    struct code_position found = { 0 };
    if (votes > 0)
        found = position_at(words, site->best, codes);
    if (votes >= TRUSTED_VOTES || (found.code && site->best < RUNTIME_MAX_REGISTERS))
        return found;
    /* Until the place is known: registers are too scarce to hold leftovers for long. */
    for (size_t place = 0; place < RUNTIME_MAX_REGISTERS; place++) {
        struct code_position in_register = position_at(words, place, codes);
        if (in_register.code)
            return in_register;
    }
    return found;
}

void bytecode_pointer_load_code(struct pointer_sites *sites, const struct call_words *words,
                                struct code_cache *codes)
{
    if (codes->image->minor < 11) {
        code_search_among(codes, words->words, words->count);
        return;
    }
    const struct place_votes *site = &site_of(sites, words->pc)->pointer;
    unsigned votes = site->votes[site->best];
    if (votes > 0 && site->best < words->count)
        code_search_around(codes, words->words[site->best] - 2);
    for (size_t place = 0; votes < TRUSTED_VOTES && place < RUNTIME_MAX_REGISTERS; place++)
        code_search_around(codes, words->words[place] - 2);
}
