/* Reads the stacks of another process's CPython, 3.9 to 3.15, with process_vm_readv alone: the
 * target is never stopped, signalled or attached to. Not thread-safe. */
#pragma once

#include "sampler/runtimes/python/support.h"
#include "sampler/runtimes/runtime.h"

/* The native function that Python frames stand in for. */
#define PYTHON_EVAL_SYMBOL "_PyEval_EvalFrameDefault"
/* The function, with no file, that stands for callers which returned before they could be read. */
#define PYTHON_GAP_NAME "[unread Python frames]"

/* What all processes of a capture share: the table of functions, and working memory. */
struct python_reader;
/* One interpreter image. Open a new one after exec, and for the child after fork. */
struct python_process;

struct python_reader *python_reader_new(void);
/* Close its processes first. */
void python_reader_free(struct python_reader *reader);

/* Sets `*out` for PYTHON_SUPPORTED, and otherwise says why in `err`. The interpreter need not
 * have been initialised yet. `resolve` is called only during this call. */
enum python_support python_open(struct python_reader *reader, pid_t pid, runtime_resolver *resolve,
                                void *context, struct python_process **out, struct error *err);
void python_close(struct python_process *process);
/* Such as "3.12" or "3.14t". */
const char *python_version(const struct python_process *process);

/* The tp_traverse of the commonest containers. Borrowed; an address may be 0. */
size_t python_traversals(const struct python_process *process, const uint64_t **addresses);
bool python_is_collecting(const struct python_process *process);

struct python_thread {
    pid_t tid; /* as in the caller's /proc, like every tid here */
    bool holds_gil;
};

/* The threads that the interpreter knows now, borrowed until the next call of this function on
 * the same process. */
size_t python_threads(struct python_process *process, const struct python_thread **threads);

/* Its name in the `threading` module, or NULL. The thread's stack must have been read before.
 * Borrowed until the next call on the same process. The target is seldom read for it. */
const char *python_thread_name(struct python_process *process, pid_t tid);

/* The thread's stack as it is now. `is_waiting` is as in a runtime_sample. */
enum runtime_outcome python_read(struct python_process *process, pid_t tid, bool is_waiting,
                                 struct runtime_stack *stack);

/* As `wait_flags` of a runtime. A wait for the GIL is known only where the C library is glibc. */
uint32_t python_wait_flags(struct python_process *process, pid_t tid);

/* As `catch_sample` of a runtime. */
void python_catch_sample(struct python_process *process, pid_t tid, int64_t taken_ns);
/* As `learn_callers` of a runtime. */
enum runtime_lesson python_learn_callers(struct python_process *process, pid_t tid);

/* The thread's stack as it was when the sample was taken, though it may have moved on since. Each
 * call's innermost frame, with its line, comes from the bytecode pointer in the sample itself. A
 * call whose frames cannot all be established gets fewer or none, and `has_gaps` is set. A sample
 * without calls has no frames: if its native stack is cut short, python_read may still help. */
enum runtime_outcome python_read_sample(struct python_process *process, pid_t tid,
                                        const struct runtime_sample *sample,
                                        struct runtime_stack *stack);
