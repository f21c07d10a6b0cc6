/* Answers an AdmissionReview. The answer always admits the object. */
#pragma once

#include "admission/policy.h"

struct admission_verdict {
    json_t *patch;    /* a JSON Patch, which may be empty */
    json_t *warnings; /* for whoever sent the object */
    bool adds_sidecar;
};

/* `request` is an AdmissionReview's. */
struct admission_verdict admission_decide(const json_t *request,
                                          const struct namespace_facts *facts,
                                          const struct agent_settings *settings);
void admission_verdict_free(struct admission_verdict *verdict);

/* The whole AdmissionReview to send back. */
json_t *admission_reply(const json_t *request, const struct admission_verdict *verdict);
