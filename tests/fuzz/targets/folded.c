/* The input is a stacks.folded, which `podprof diff` reads. */
#include "../target.h"
#include "report/merge/folded_read.h"

static void seed(struct inputs *seeds)
{
    inputs_add_text(seeds, "main;step (train.py:12);<lambda> (<string>);f (int) 7\r\n"
                           "libz.so.1+0x4a10;[truncated];read_[k] 4294967295\nlast 1");
}

static int count_lines(void *count, struct profile *piece, struct error *err)
{
    (void)err;
    *(size_t *)count += profile_sample_count(piece);
    for (uint32_t id = 0; id < profile_string_count(piece); id++)
        REQUIRE(is_valid_utf8(profile_string(piece, id)) &&
                !strchr(profile_string(piece, id), ';'));
    return 0;
}

static bool run(const struct buffer *input)
{
    size_t lines = input->size > 0 && input->data[input->size - 1] != '\n', found = 0;
    for (size_t i = 0; i < input->size; i++)
        lines += input->data[i] == '\n';
    struct error err;
    sandbox_write("stacks.folded", input->data, input->size);
    if (folded_read(sandbox_folder(), 1, count_lines, &found, &err) < 0) {
        REQUIRE(strstr(err.message, "stacks.folded"));
        return false;
    }
    REQUIRE(found <= lines);
    return true;
}

const struct target folded_target = { "folded", "report/merge/folded_read", 8192, seed, run };
