#include "report/merge/folded_read.h"

#include "base/text.h"
#include "report/merge/input.h"

#include <ctype.h>
#include <string.h>

#define FOLDED_FILE "stacks.folded"

enum {
    PIECE_MEMORY = 16 << 20,
};

/* Cuts `suffix` from the end of the text, if it is there. */
static bool cut_suffix(char *text, const char *suffix)
{
    size_t length = strlen(text), size = strlen(suffix);
    bool found = length >= size && text_equal(text + length - size, suffix);
    if (found)
        text[length - size] = '\0';
    return found;
}

/* Cuts off the last `mark` if nothing but some of `digits` follow it, and returns those. */
static const char *cut_number(char *text, const char *mark, const char *digits)
{
    char *at = strrchr(text, mark[0]);
    const char *number = text_after(at, mark);
    bool found = number && *number && !number[strspn(number, digits)];
    if (found)
        *at = '\0';
    return found ? number : NULL;
}

/* The one that the label's last character closes. A file's name may have a pair of its own. */
static char *opening_parenthesis(char *label)
{
    int depth = 0;
    for (char *at = label + strlen(label); at > label;) {
        at--;
        depth += (*at == ')') - (*at == '(');
        if (depth == 0 && *at == '(')
            return at;
    }
    return strrchr(label, '(');
}

/* "step (train.py:12)", and not "f (int)". */
static bool read_python(struct profile *profile, char *label, bool keeps_place, struct frame *frame)
{
    char *open = opening_parenthesis(label);
    if (!open || open == label || open[-1] != ' ')
        return false;
    AUTO_FREE char *file = xstrdup(open + 1);
    if (!cut_suffix(file, ")"))
        return false;
    const char *line = cut_number(file, ":", "0123456789");
    if (!line && !strstr(file, ".py") && file[0] != '<')
        return false;
    frame->line = line && keeps_place ? strtoul(line, NULL, 10) & INT32_MAX : 0;
    open[-1] = '\0';
    frame->kind = FRAME_PYTHON;
    frame->file = profile_add_string(profile, file);
    return true;
}

static uint32_t read_frame(struct profile *profile, char *label, bool keeps_place)
{
    struct frame frame = { .kind = FRAME_NATIVE };
    const char *address = cut_number(label, "+0x", "0123456789abcdef");
    if (address) {
        frame.address = keeps_place ? strtoull(address, NULL, 16) : 0;
        frame.file = profile_add_string(profile, label);
        return profile_add_frame(profile, &frame);
    }
    if (cut_suffix(label, "_[k]"))
        frame.kind = FRAME_KERNEL;
    else if (!read_python(profile, label, keeps_place, &frame) && label[0] == '[')
        frame.kind = FRAME_MARKER;
    frame.name = profile_add_string(profile, label);
    return profile_add_frame(profile, &frame);
}

bool folded_read_line(struct profile *profile, char *text, bool keeps_places, uint32_t *frames,
                      struct folded_line *line)
{
    *line = (struct folded_line){ 0 };
    char *end = text + strlen(text);
    while (end > text && isspace((unsigned char)end[-1]))
        *--end = '\0';
    if (end == text)
        return true;
    while (end > text && !isblank((unsigned char)end[-1]))
        end--;
    if (end == text || !text_to_unsigned(end, INT64_MAX, &line->count))
        return false;
    end[-1] = '\0';
    size_t first = PROFILE_MAX_DEPTH;
    while (text && first > 0)
        frames[--first] = read_frame(profile, strsep(&text, ";"), keeps_places);
    line->stack = profile_add_stack(profile, frames + first, PROFILE_MAX_DEPTH - first);
    return true;
}

int folded_read(const char *folder, uint64_t step,
                int (*take)(void *context, struct profile *piece, struct error *err), void *context,
                struct error *err)
{
    AUTO_FILE FILE *file = NULL;
    if (input_open(folder, FOLDED_FILE, &file, err) < 0)
        return -1;
    AUTO_BUFFER struct buffer line = { 0 };
    AUTO_FREE uint32_t *frames = xcalloc(PROFILE_MAX_DEPTH, sizeof *frames);
    size_t number = 0;
    for (int more = 1; more > 0;) {
        AUTO_PROFILE struct profile *piece = profile_new();
        while (profile_memory(piece) < PIECE_MEMORY && (more = input_line(file, &line, err)) > 0) {
            number++;
            struct folded_line read;
            if (!folded_read_line(piece, line.data, false, frames, &read) ||
                read.count > UINT32_MAX * step)
                return error_invalid(err, FOLDED_FILE ": line %zu does not end in a count", number);
            if (read.count > 0)
                profile_add_sample(piece,
                                   &(struct sample){ .stack = read.stack,
                                                     .weight = (uint32_t)(read.count / step) });
        }
        if (more < 0)
            return error_wrap(err, FOLDED_FILE);
        if (take(context, piece, err) < 0)
            return -1;
    }
    return input_check_whole(folder, FOLDED_FILE, file, err);
}
