#include "causes/origin.h"

#include "base/memory.h"
#include "base/text.h"

#include <string.h>

#define PYTORCH "torch" /* the package, not a profiler */

struct row {
    const char *text;
    enum origin origin;
};

static const struct row packages[] = {
    { PYTORCH, ORIGIN_TENSORS },
    { "einops", ORIGIN_TENSORS },
    { "cupy", ORIGIN_TENSORS },
    { "numpy", ORIGIN_ARRAYS },
    { "scipy", ORIGIN_ARRAYS },
    { "sklearn", ORIGIN_ARRAYS },
    { "pandas", ORIGIN_ARRAYS },
    { "polars", ORIGIN_ARRAYS },
    { "pyarrow", ORIGIN_ARRAYS },
    { "xgboost", ORIGIN_ARRAYS },
    { "lightgbm", ORIGIN_ARRAYS },
    { "onnxruntime", ORIGIN_ARRAYS },
    { "faiss", ORIGIN_ARRAYS },
    { "jax", ORIGIN_FRAMEWORK },
    { "jaxlib", ORIGIN_FRAMEWORK },
    { "flax", ORIGIN_FRAMEWORK },
    { "optax", ORIGIN_FRAMEWORK },
    { "tensorflow", ORIGIN_FRAMEWORK },
    { "keras", ORIGIN_FRAMEWORK },
    { "transformers", ORIGIN_FRAMEWORK },
    { "trl", ORIGIN_FRAMEWORK },
    { "accelerate", ORIGIN_FRAMEWORK },
    { "deepspeed", ORIGIN_FRAMEWORK },
    { "lightning", ORIGIN_FRAMEWORK },
    { "lightning_fabric", ORIGIN_FRAMEWORK },
    { "pytorch_lightning", ORIGIN_FRAMEWORK },
    { "vllm", ORIGIN_FRAMEWORK },
    { "ray", ORIGIN_FRAMEWORK },
    { "mpi4py", ORIGIN_FRAMEWORK },
    { "uvicorn", ORIGIN_FRAMEWORK },
    { "gunicorn", ORIGIN_FRAMEWORK },
    { "fastapi", ORIGIN_FRAMEWORK },
    { "starlette", ORIGIN_FRAMEWORK },
    { "anyio", ORIGIN_FRAMEWORK },
    { "aiohttp", ORIGIN_FRAMEWORK },
    { "flask", ORIGIN_FRAMEWORK },
    { "werkzeug", ORIGIN_FRAMEWORK },
    { "click", ORIGIN_FRAMEWORK },
    { "typer", ORIGIN_FRAMEWORK },
    { "hydra", ORIGIN_FRAMEWORK },
    { "absl", ORIGIN_FRAMEWORK },
    { "fire", ORIGIN_FRAMEWORK },
};

/* These come before the package. They also know a framework that was installed from its sources. */
static const struct row path_parts[] = {
    { "/transformers/tokenization_", ORIGIN_LIBRARY },
    { "/transformers/image_", ORIGIN_LIBRARY },
    { "/transformers/feature_extraction_", ORIGIN_LIBRARY },
    { "/transformers/data/", ORIGIN_LIBRARY },
    { "/joblib/parallel.py", ORIGIN_FRAMEWORK },
    { "/joblib/_utils.py", ORIGIN_FRAMEWORK },
    { "/loky/", ORIGIN_FRAMEWORK },
    { "/src/transformers/", ORIGIN_FRAMEWORK },
    { "/src/accelerate/", ORIGIN_FRAMEWORK },
    { "/src/lightning/", ORIGIN_FRAMEWORK },
    { "/deepspeed/runtime/", ORIGIN_FRAMEWORK },
    { "/torch/nn/", ORIGIN_TENSORS },
    { "/torch/autograd/", ORIGIN_TENSORS },
    { "/torch/optim/", ORIGIN_TENSORS },
    { "/torch/utils/", ORIGIN_TENSORS },
    { "/torch/distributed/", ORIGIN_TENSORS },
    { "/torch/_", ORIGIN_TENSORS },
    { "/torchinductor_", ORIGIN_FRAMEWORK }, /* code that torch.compile wrote */
};

/* By the start of a file's name. */
static const struct row modules[] = {
    { "python", ORIGIN_INTERPRETER },
    { "libpython", ORIGIN_INTERPRETER },
    { "libarrow", ORIGIN_KERNELS },
    { "libtorch_python", ORIGIN_TENSORS },
    { "libc10", ORIGIN_TENSORS },
    { "libtorch", ORIGIN_KERNELS },
    { "libopenblas", ORIGIN_KERNELS },
    { "libscipy_openblas", ORIGIN_KERNELS },
    { "libblas", ORIGIN_KERNELS },
    { "libcblas", ORIGIN_KERNELS },
    { "liblapack", ORIGIN_KERNELS },
    { "libmkl", ORIGIN_KERNELS },
    { "libdnnl", ORIGIN_KERNELS },
    { "libsleef", ORIGIN_KERNELS },
    { "libgomp", ORIGIN_KERNELS },
    { "libomp", ORIGIN_KERNELS },
    { "libiomp", ORIGIN_KERNELS },
    { "libcu", ORIGIN_KERNELS },
    { "libxgboost", ORIGIN_KERNELS },
    { "lib_lightgbm", ORIGIN_KERNELS },
    { "libc.", ORIGIN_SYSTEM },
    { "libc-", ORIGIN_SYSTEM },
    { "libm.", ORIGIN_SYSTEM },
    { "libm-", ORIGIN_SYSTEM },
    { "libpthread", ORIGIN_SYSTEM },
    { "libstdc++", ORIGIN_SYSTEM },
    { "libgcc", ORIGIN_SYSTEM },
    { "libjemalloc", ORIGIN_SYSTEM },
    { "libtcmalloc", ORIGIN_SYSTEM },
    { "ld-", ORIGIN_SYSTEM },
    { "[", ORIGIN_SYSTEM },
};

/* The runtimes that are linked into a program, by the start of a function's name. */
static const char *const runtime_names[] = {
    "runtime.", "syscall.", "std::", "core::", "alloc::", "_", "v8::", "node::", "Builtins_",
};

static const char *after(const char *text, const char *part)
{
    const char *found = strstr(text, part);
    return found ? found + strlen(part) : NULL;
}

static const char *base_name(const char *file)
{
    return strrchr(file, '/') ? strrchr(file, '/') + 1 : file;
}

static const char *in_installed_packages(const char *file)
{
    return after(file, "/site-packages/") ?: after(file, "/dist-packages/");
}

static const char *in_standard_library(const char *file)
{
    const char *version = after(file, "/lib/python3") ?: after(file, "/lib64/python3");
    return after(file, "/lib-dynload/")
               ?: version ? after(version, "/")
                          : text_after(file, "<frozen ");
}

const char *origin_library_path(const char *file)
{
    return in_installed_packages(file) ?: in_standard_library(file);
}

static enum origin origin_of_package(const char *package)
{
    for (size_t i = 0; i < ARRAY_LENGTH(packages); i++)
        if (text_equal(package, packages[i].text))
            return packages[i].origin;
    return ORIGIN_LIBRARY;
}

static enum origin origin_of_python(const char *name, const char *file, const char *package)
{
    for (size_t i = 0; i < ARRAY_LENGTH(path_parts); i++)
        if (strstr(file, path_parts[i].text))
            return path_parts[i].origin;
    if (in_installed_packages(file))
        return origin_of_package(package);
    bool is_console_script =
        text_equal(name, "<module>") && strstr(file, "/bin/") && !strstr(file, ".py");
    if (in_standard_library(file) || is_console_script)
        return ORIGIN_STANDARD;
    /* Code with no file was generated, unless the program itself starts in it. */
    return *file == '<' || !*file ? ORIGIN_LIBRARY : ORIGIN_USER;
}

static enum origin origin_of_native(const char *name, const char *file, const char *package)
{
    for (size_t i = 0; i < ARRAY_LENGTH(modules); i++)
        if (text_after(base_name(file), modules[i].text) && !strstr(file, "/libcurl"))
            return modules[i].origin;
    if (in_installed_packages(file))
        return origin_of_package(package);
    if (in_standard_library(file))
        return ORIGIN_STANDARD;
    if (!*file)
        return ORIGIN_SYSTEM;
    for (size_t i = 0; i < ARRAY_LENGTH(runtime_names); i++)
        if (text_after(name, runtime_names[i]))
            return ORIGIN_LIBRARY;
    bool is_distribution =
        text_after(file, "/bin/") || text_after(file, "/usr/bin/") || text_after(file, "/usr/lib");
    return *name && !is_distribution && !strstr(file, ".so") ? ORIGIN_USER : ORIGIN_LIBRARY;
}

enum origin origin_find(enum frame_kind kind, const char *name, const char *file, char **package)
{
    const char *start = origin_library_path(file) ?: base_name(file);
    if (text_after(start, "libtorch") || text_after(start, "libc10"))
        start = PYTORCH;
    *package = xstrndup(start, strcspn(start, *start == '<' ? "" : "/.>"));
    if (kind == FRAME_PYTHON)
        return origin_of_python(name, file, *package);
    return kind == FRAME_NATIVE ? origin_of_native(name, file, *package)
           : kind == FRAME_JIT  ? ORIGIN_LIBRARY
                                : ORIGIN_SYSTEM;
}
