/* What the names of the user's own functions suggest. Frameworks are known by their signs, but a
 * loop, an evaluation or a checkpoint that people wrote themselves shows only in its name. */
#pragma once

enum hint {
    HINT_TRAINING = 1,
    HINT_STEP = 2,    /* servers have steps and batches too */
    HINT_PAUSE = 4,   /* an evaluation, a checkpoint or the like */
    HINT_LOADING = 8, /* also setting up */
    HINT_SERVING = 16,
};

/* The hints in a function that is called where `outer` hold. The name may have its class. */
unsigned hints_enter(unsigned outer, const char *name);
