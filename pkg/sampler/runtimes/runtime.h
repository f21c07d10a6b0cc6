/* An interpreter whose frames the sampler puts in place of its evaluation loop's native ones. Each
 * has a folder here and a row in table.c. None may stop, signal or attach to the target. */
#pragma once

#include "base/json.h"
#include "profile/profile.h"

#include <sys/types.h>

#define RUNTIME_MAX_FUNCTIONS 65536
#define RUNTIME_MAX_REGISTERS 32

/* Lives as long as the reader. The text is valid UTF-8. One with no file, at line 0, is a note. */
struct runtime_function {
    uint32_t id; /* dense, below RUNTIME_MAX_FUNCTIONS; the same in every process */
    const char *name;
    const char *file;
    int first_line;
};

struct runtime_frame {
    const struct runtime_function *function;
    int line;
    bool is_entry; /* the outermost frame of one native call of the evaluation loop */
    /* From read_sample: the index in `calls` of the native frame that this one replaces,
     * or `call_count` for a frame further out than the native stack reaches. Never decreases. */
    uint32_t call;
};

/* Borrowed from the reader until its next read. */
struct runtime_stack {
    const struct runtime_frame *frames; /* leaf first */
    size_t count;
    bool has_gaps;  /* every frame given was on the stack, but some that were are left out */
    bool is_caught; /* it was read at the sample, so a call that has no frame ran none */
};

enum runtime_outcome {
    RUNTIME_FRAMES,    /* at least one frame */
    RUNTIME_NO_FRAMES, /* not one of its threads, or the interpreter has not started or has ended */
    RUNTIME_TORN,      /* the memory changed under the read or makes no sense: count it */
};

enum runtime_lesson {
    LESSON_MOVED, /* the thread is elsewhere than at the last read */
    LESSON_STILL,
    LESSON_NONE, /* it has no frames, or its samples need no lessons */
};

/* One native frame of the evaluation loop (or of its split-off cold part) in a sample. */
struct runtime_call {
    uint64_t pc;
    uint64_t sp;  /* the frame's own stack pointer: the CFA of the frame that it called */
    uint64_t cfa; /* so its locals lie in [sp, cfa) */
    uint64_t return_address; /* into the native code that made the call; 0 if unknown */
    /* The loop has jumped to code that it compiled, and all but `cfa` are that code's. */
    bool is_compiled;
    bool is_leaf; /* it has called nothing */
    /* By DWARF number, 0 where unknown. The unwinder must restore the callee-saved ones (x86-64:
     * rbx, rbp, r12 to r15; arm64: x19 to x29): the bytecode pointer is mostly in one of them. */
    uint64_t registers[RUNTIME_MAX_REGISTERS];
};

struct runtime_sample {
    uint64_t stack_address; /* of stack[0] in the target */
    const void *stack;
    size_t stack_size;
    const struct runtime_call *calls; /* leaf first */
    size_t call_count;
    bool reaches_root; /* the unwinder got to the thread's first frame */
    bool is_waiting;   /* the thread stands where it was; the caller checks that afterwards */
    int64_t taken_ns;  /* monotonic, or 0. One later look at the thread serves all its samples. */
};

/* The address in the target of a symbol, data or function, that the interpreter's module exports
 * (.dynsym is enough); 0 if there is none. */
typedef uint64_t runtime_resolver(void *context, const char *symbol);

struct runtime_target {
    pid_t pid;
    const char *name; /* for findings */
    runtime_resolver *resolve;
    void *context;
};

/* A reader is what all processes of a capture share, and an interpreter is that of one process. */
struct runtime {
    enum frame_kind frame_kind;
    /* The evaluation loop. A module that exports it has this runtime. */
    const char *eval_symbol;
    /* How the names begin of functions that the loop jumps to, in builds that split it up. */
    const char *handler_prefix;
    /* Part of the file name of a library that gives each of its coroutines a stack of its own. */
    const char *stack_switcher;

    void *(*reader_new)(void);
    void (*reader_free)(void *reader);
    /* Sets `*interpreter`, or adds a finding that says why not. Returns false if it is too early to
     * tell. */
    bool (*open)(void *reader, const struct runtime_target *target, void **interpreter,
                 json_t *findings);
    void (*close)(void *interpreter);

    /* The thread's stack as it is now. `is_waiting` is as in a sample. */
    enum runtime_outcome (*read)(void *interpreter, pid_t tid, bool is_waiting,
                                 struct runtime_stack *stack);
    /* The thread's stack as it was when the sample was taken. */
    enum runtime_outcome (*read_sample)(void *interpreter, pid_t tid,
                                        const struct runtime_sample *sample,
                                        struct runtime_stack *stack);
    /* The thread still stands where it was sampled. Keeps its stack for read_sample. */
    void (*catch_sample)(void *interpreter, pid_t tid, int64_t taken_ns);
    /* Reads the thread for the sake of later samples. */
    enum runtime_lesson (*learn_callers)(void *interpreter, pid_t tid);
    /* What the program calls a thread whose stack has been read, or NULL. It is cheap enough for
     * every sample. Borrowed until the next call. */
    const char *(*thread_name)(void *interpreter, pid_t tid);
    /* The addresses of functions that its garbage collector calls on objects. Borrowed. */
    size_t (*traversals)(void *interpreter, const uint64_t **addresses);
    /* Whether a collection is under way now. */
    bool (*is_collecting)(void *interpreter);
    /* The thread that holds the global interpreter lock, or 0. */
    pid_t (*gil_holder)(void *interpreter);
    /* For a waiting thread whose stack has just been read: SAMPLE_AWAITS_GIL, SAMPLE_SLEEPS or 0.
     */
    uint32_t (*wait_flags)(void *interpreter, pid_t tid);
};
