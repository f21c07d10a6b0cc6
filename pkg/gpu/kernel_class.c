#include "gpu/kernel_class.h"

#include "base/text.h"

#include <string.h>

/* The first row with a word in the name wins, so "implicit_gemm" is a convolution. */
const struct kernel_class kernel_classes[] = {
    { "compiled (Triton)", GPU_WORK_COMPUTE, "triton_" },
    { "communication", GPU_WORK_COMMUNICATION,
      "nccl rccl msccl nvshmem cross_device_reduce deep_ep userbuffers multimem_ shot_all_reduce "
      "shot_reduce_scatter symmetric_memory" },
    { "CUDA graphs", GPU_WORK_COMPUTE, "[cuda" },
    { "attention", GPU_WORK_COMPUTE, "attention attn flash fmha sdpa" },
    { "convolution", GPU_WORK_COMPUTE,
      "convol conv1d conv2d conv3d conv_ fprop dgrad wgrad winograd implicit_gemm im2col col2im" },
    { "matrix multiplication", GPU_WORK_COMPUTE,
      "gemm gemv matmul nvjet cublas splitk marlin cijk_" },
    { "normalization", GPU_WORK_COMPUTE,
      "_norm layernorm rmsnorm batchnorm groupnorm bn_fw bn_bw "
      "gammabeta rowwisemoments" },
    { "softmax", GPU_WORK_COMPUTE, "softmax" },
    { "optimizer", GPU_WORK_COMPUTE, "multi_tensor_apply adam sgd" },
    { "elementwise", GPU_WORK_COMPUTE, "elementwise pointwise dropout act_and_mul" },
    { "reduction", GPU_WORK_COMPUTE, "reduce scan sort topk pool" },
    { "indexing and layout", GPU_WORK_COMPUTE,
      "index gather scatter embedding catarray transpose nchwtonhwc nhwctonchw" },
    { "other", GPU_WORK_COMPUTE, "" },
};

#define OTHER (ARRAY_LENGTH(kernel_classes) - 1)

static size_t class_of(const char *name)
{
    for (size_t i = 0; i < OTHER; i++) {
        AUTO_FREE char *words = xstrdup(kernel_classes[i].words);
        for (char *rest = words; rest;)
            if (strcasestr(name, strsep(&rest, " ")))
                return i;
    }
    return OTHER;
}

char *kernel_short_name(const char *name)
{
    static const char anonymous[] = "(anonymous namespace)";
    const char *start = text_after(name, "void ") ?: name, *end = start;
    for (; *end && (!strchr("<(", *end) || text_after(end, anonymous)); end++)
        start = *end == ':' ? end + 1 : start;
    return end > start ? xstrndup(start, (size_t)(end - start)) : xstrdup(name);
}

void classifier_free(struct classifier *classifier)
{
    free(classifier->classes);
}

uint32_t classifier_class(struct classifier *classifier, const struct catalog *catalog,
                          const struct gpu_event *event)
{
    size_t known = classifier->capacity;
    if (event->full_name >= known) {
        classifier->classes =
            array_reserve(classifier->classes, &classifier->capacity, event->full_name + 1, 1);
        memset(classifier->classes + known, 0, classifier->capacity - known);
    }
    uint8_t *class = &classifier->classes[event->full_name];
    if (!*class) {
        /* Template arguments can mislead, but CUTLASS names every kernel "Kernel". */
        size_t found = class_of(catalog_name(catalog, event->name));
        *class = 1 + (found != OTHER ? found : class_of(catalog_name(catalog, event->full_name)));
    }
    return *class - 1U;
}

enum gpu_work classifier_activity(struct classifier *classifier, const struct catalog *catalog,
                                  const struct gpu_event *event)
{
    if (event->kind == GPU_COPY || event->kind == GPU_MEMSET)
        return GPU_WORK_COPY;
    return kernel_classes[classifier_class(classifier, catalog, event)].activity;
}
