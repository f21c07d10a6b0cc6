/* The findings that follow from what an nsys capture holds. */
#pragma once

#include "gpu/analysis.h"
#include "profilers/nsys/export.h"
#include "report/recording.h"

struct assessment {
    bool has_gpu; /* the traced machine, or the pod, has one */
    bool traced_cuda;
    bool sought_gpu;  /* the program asked for one, and was told that there is none */
    json_t *slices;   /* those that were read, as in summary.json */
    json_t *failures; /* the findings about those that were not */
};

/* Takes in what nsys says about one slice's run. */
int assess_export(struct assessment *assessment, struct export *export, struct recording *recording,
                  struct error *err);
/* Appends the findings about the whole capture, and puts all in order of severity. */
void assess_capture(const struct assessment *assessment, const struct analysis *analysis,
                    struct recording *recording);
bool assess_is_partial(const struct recording *recording);
