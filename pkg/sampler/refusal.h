/* Says which gate refused perf, and how to open it. */
#pragma once

#include "base/json.h"
#include "sampler/perf.h"

struct refusal_facts {
    struct perf_failure failure;
    bool in_pod;
    int paranoid_level;
    bool has_seccomp_filter;
    uint64_t capabilities; /* effective */
    uint64_t locked_limit_bytes;
};

struct refusal_facts refusal_observe(const struct perf_failure *failure, bool in_pod);
/* Adds the finding and returns it, borrowed. */
json_t *refusal_explain(const struct refusal_facts *facts, json_t *findings);

/* Adds a finding if AppArmor or SELinux is what keeps us from reading the process. */
void refusal_explain_labels(pid_t pid, bool in_pod, json_t *findings);
