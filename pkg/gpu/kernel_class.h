/* What a GPU is doing, as far as a kernel's name tells. */
#pragma once

#include "gpu/trace.h"

enum gpu_work {
    GPU_WORK_COMPUTE,
    GPU_WORK_COMMUNICATION,
    GPU_WORK_COPY,
    GPU_WORK_COUNT,
};

struct kernel_class {
    const char *name;
    enum gpu_work activity;
    const char *words; /* in lower case, parted by spaces */
};

extern const struct kernel_class kernel_classes[];

/* Without its namespaces, template arguments and parameters. */
char *kernel_short_name(const char *name);

/* Remembers the class of each kernel's name. Start it zeroed. */
struct classifier {
    uint8_t *classes; /* by full name: the class plus one */
    size_t capacity;
};

void classifier_free(struct classifier *classifier);
/* An index into kernel_classes, for a kernel or a graph. */
uint32_t classifier_class(struct classifier *classifier, const struct catalog *catalog,
                          const struct gpu_event *event);
enum gpu_work classifier_activity(struct classifier *classifier, const struct catalog *catalog,
                                  const struct gpu_event *event);
