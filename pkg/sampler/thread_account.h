/* The scheduler's own account of a thread: its time on a CPU, and its time in line for one. It
 * covers the same time as the thread's samples, so that they can be scaled to it. */
#pragma once

#include "sampler/batch.h"

/* Reads it, and sets `has_run` if the thread has been on a CPU since the last call. That is far
 * cheaper than reading its state, let alone its stack. `now_ns` is monotonic. */
void thread_account_read(struct task *task, int64_t now_ns);
/* Adds to the batch what has been read since the last call. */
void thread_account_settle(struct batch *batch, const struct process *process, struct task *task);
/* The same for the last time, perhaps for a thread that is gone. */
void thread_account_close(struct batch *batch, const struct process *process, struct task *task,
                          int64_t now_ns);
