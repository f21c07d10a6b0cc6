#include "sampler/runtimes/python/runtime.h"

#include "diagnose/finding.h"
#include "sampler/runtimes/python/python.h"

#include <string.h>

static void *reader_new(void)
{
    return python_reader_new();
}

static void reader_free(void *reader)
{
    python_reader_free(reader);
}

static bool open_interpreter(void *reader, const struct runtime_target *target, void **interpreter,
                             json_t *findings)
{
    struct python_process *process = NULL;
    struct error err = { 0 };
    enum python_support support =
        python_open(reader, target->pid, target->resolve, target->context, &process, &err);
    *interpreter = process;
    if (support == PYTHON_UNREADABLE && (err.errnum == EPERM || err.errnum == ENOSYS))
        findings_add(findings, "PythonUnreadable",
                     "The memory of %s cannot be read (%s), so it has no Python frames.",
                     target->name, strerror(err.errnum));
    else if (support == PYTHON_UNREADABLE) /* the loader has not mapped all of it yet */
        return false;
    else if (support != PYTHON_SUPPORTED)
        findings_add(findings, "PythonUnsupported", "%s has native frames only: %s.", target->name,
                     err.message);
    return true;
}

static void close_interpreter(void *interpreter)
{
    python_close(interpreter);
}

static enum runtime_outcome read_now(void *interpreter, pid_t tid, bool is_waiting,
                                     struct runtime_stack *stack)
{
    return python_read(interpreter, tid, is_waiting, stack);
}

static enum runtime_outcome read_sample(void *interpreter, pid_t tid,
                                        const struct runtime_sample *sample,
                                        struct runtime_stack *stack)
{
    return python_read_sample(interpreter, tid, sample, stack);
}

static void catch_sample(void *interpreter, pid_t tid, int64_t taken_ns)
{
    python_catch_sample(interpreter, tid, taken_ns);
}

static enum runtime_lesson learn_callers(void *interpreter, pid_t tid)
{
    return python_learn_callers(interpreter, tid);
}

static pid_t gil_holder(void *interpreter)
{
    const struct python_thread *threads = NULL;
    for (size_t i = python_threads(interpreter, &threads); i-- > 0;)
        if (threads[i].holds_gil)
            return threads[i].tid;
    return 0;
}

static const char *thread_name(void *interpreter, pid_t tid)
{
    return python_thread_name(interpreter, tid);
}

static uint32_t wait_flags(void *interpreter, pid_t tid)
{
    return python_wait_flags(interpreter, tid);
}

static size_t traversals(void *interpreter, const uint64_t **addresses)
{
    return python_traversals(interpreter, addresses);
}

static bool is_collecting(void *interpreter)
{
    return python_is_collecting(interpreter);
}

const struct runtime python_runtime = {
    .frame_kind = FRAME_PYTHON,
    .eval_symbol = PYTHON_EVAL_SYMBOL,
    .handler_prefix = "_TAIL_CALL_",
    .stack_switcher = "/_greenlet.",
    .reader_new = reader_new,
    .reader_free = reader_free,
    .open = open_interpreter,
    .close = close_interpreter,
    .read = read_now,
    .read_sample = read_sample,
    .catch_sample = catch_sample,
    .learn_callers = learn_callers,
    .thread_name = thread_name,
    .traversals = traversals,
    .is_collecting = is_collecting,
    .gil_holder = gil_holder,
    .wait_flags = wait_flags,
};
