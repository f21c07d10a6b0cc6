/* What the webhook, the agent and the hook in the workload's processes agree on. podprof_torch/
 * has the hook's side. They share one folder, and need share no UID and no PID namespace. */
#pragma once

#define TORCH_ENV_FOLDER "PODPROF_TORCH"      /* the workload's: the shared folder */
#define TORCH_ENV_LIMIT "PODPROF_TORCH_LIMIT" /* the agent's: bytes that traces may take there */
#define TORCH_ENV_SAMPLES "PODPROF_TORCH_SAMPLES" /* the agent's: it can see the processes */

#define TORCH_LIBRARY "podprof-torch.so"

/* Below the shared folder, and open to every UID. */
#define TORCH_FOLDER "torch"
/* In it, empty files that a process leaves when it gets that far. */
#define TORCH_SAW_PYTHON "saw-python"
#define TORCH_SAW_TORCH "saw-torch"
#define TORCH_TOO_OLD "too-old" /* this one holds the version */
/* The one order under way. To remove it is to stop it. */
#define TORCH_ORDER "order.json"

/* In a folder named by the order's key, each process keeps NAME.state, on which it holds a lock,
 * and leaves NAME.trace. */
#define TORCH_STATE_ENDING ".state"
#define TORCH_TRACE_ENDING ".trace"
#define TORCH_MAY_START "may-start" /* the sampler runs, or never will */
#define TORCH_WITHDRAWN "withdrawn" /* so that an agent that restarts does not order it again */

/* A capture's raw files, beside any segments. */
#define TORCH_SLICE_ENDING ".json.gz"
#define TORCH_SLICE_FORMAT "%06u" TORCH_SLICE_ENDING
#define TORCH_DESCRIPTION "torch.json"
#define TORCH_MAX_PROCESSES 256
