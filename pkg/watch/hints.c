#include "watch/hints.h"

#include "base/memory.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

/* Whole words, each between spaces. */
static const struct {
    enum hint hint;
    const char *words;
} vocabulary[] = {
    { HINT_TRAINING, " train training trainer pretrain finetune fit epoch epochs " },
    { HINT_STEP, " step steps batch iteration forward backward update optimize loop " },
    { HINT_PAUSE, " eval evaluate evaluation evaluator val validate validation validator test "
                  "testing checkpoint checkpointing checkpointer ckpt save saver snapshot export "
                  "upload compile compilation compiling jit autotune warm warmup " },
    { HINT_LOADING, " load loading loader read fetch download prepare preprocess init initialize "
                    "setup startup build restore " },
    { HINT_SERVING, " serve server listen accept request requests handle handler consume consumer "
                    "idle " },
};

static unsigned hints_of_word(const char *word, size_t length)
{
    char spaced[24];
    if (length + 3 > sizeof spaced)
        return 0;
    snprintf(spaced, sizeof spaced, " %.*s ", (int)length, word);
    for (char *letter = spaced; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    for (size_t i = 0; i < ARRAY_LENGTH(vocabulary); i++)
        if (strstr(vocabulary[i].words, spaced))
            return vocabulary[i].hint;
    return 0;
}

/* Of "save_model" and of "saveModel". */
static unsigned hints_of_part(const char *part, const char *end)
{
    unsigned hints = 0;
    for (size_t length; part < end; part += length) {
        length = 1;
        if (!isalpha((unsigned char)*part))
            continue;
        while (part + length < end && islower((unsigned char)part[length]))
            length++;
        hints |= hints_of_word(part, length);
    }
    return hints;
}

unsigned hints_enter(unsigned outer, const char *name)
{
    for (const char *end; *name; name = end + (*end != '\0')) {
        end = name + strcspn(name, ".:");
        unsigned own = hints_of_part(name, end);
        /* train_and_evaluate is the loop, and so is a train that a test calls. But eval_epoch is
         * not, nor is load_training_data. */
        bool trains = own & HINT_TRAINING && !(own & HINT_LOADING) &&
                      (!(own & HINT_PAUSE) || strncasecmp(name, "train", strlen("train")) == 0);
        outer = trains ? (outer | own) & ~(unsigned)(HINT_PAUSE | HINT_LOADING)
                       : outer | (own & ~(unsigned)HINT_TRAINING);
    }
    return outer;
}
