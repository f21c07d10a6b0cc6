/* In LD_PRELOAD, this has each Python run podprof_torch/ as it starts. PYTHONPATH would not do, as
 * images and scripts replace it. A pod cannot add to its image's LD_PRELOAD either, so there it is
 * named in LD_AUDIT, and moves itself over. */
#include "profilers/torch/volume.h"

#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define WEAK __attribute__((weak, visibility("default")))
#define EXPORTED __attribute__((visibility("default")))
#define PYTHON_STATEMENTS 257 /* Py_file_input */
#define OLDEST_MINOR_VERSION 8

/* All are in Python's stable ABI. */
WEAK const char *Py_GetVersion(void);
WEAK int Py_IsInitialized(void);
WEAK int PyImport_AppendInittab(const char *name, void *(*initialise)(void));
WEAK void *PyImport_ImportModule(const char *name);
WEAK void *Py_CompileString(const char *source, const char *file, int start);
WEAK void *PyEval_EvalCode(void *code, void *globals, void *locals);
WEAK void *PyEval_GetBuiltins(void);
WEAK void *Py_BuildValue(const char *format, ...);
WEAK void *PyErr_SetImportError(void *message, void *name, void *path);
WEAK void PyErr_Clear(void);
WEAK void Py_DecRef(void *object);
WEAK int register_at_fork(void (*before)(void), void (*parent)(void), void (*child)(void),
                          void *library) __asm__("__register_atfork");
WEAK int run_on_exit(void (*function)(int, void *), void *argument) __asm__("on_exit");

#define EMBED(name)                                                                                \
    __asm__(".pushsection .rodata\n" #name "_source:\n"                                            \
            ".incbin \"pkg/profilers/torch/podprof_torch/" #name ".py\"\n.byte 0\n.popsection");   \
    extern const char name##_source[] __attribute__((visibility("hidden")))

EMBED(bootstrap);
EMBED(volume);
EMBED(steps);
EMBED(room);
EMBED(main_thread);
EMBED(profiler);
EMBED(window);
EMBED(tracer);

/* Python's `site` imports a module of this name, and a built-in one comes before any file. */
static char borrowed_name[] = "sitecustomize";
static char **arguments, **variables;

static void run_bootstrap(void)
{
    /* Each module comes after those that it imports. */
    void *globals = Py_BuildValue(
        "{sO ss s{ss ss ss ss ss ss ss}}", "__builtins__", PyEval_GetBuiltins(), "__name__",
        "podprof_torch.bootstrap", "SOURCES", "volume", volume_source, "steps", steps_source,
        "room", room_source, "main_thread", main_thread_source, "profiler", profiler_source,
        "window", window_source, "tracer", tracer_source);
    void *code =
        globals ? Py_CompileString(bootstrap_source, "site-packages/podprof_torch/bootstrap.py",
                                   PYTHON_STATEMENTS)
                : NULL;
    Py_DecRef(code ? PyEval_EvalCode(code, globals, globals) : NULL);
    Py_DecRef(code);
    Py_DecRef(globals);
    PyErr_Clear();
}

/* It gives the name back and imports the real module, if there is one. Then it fails in the one
 * way that `site` passes over. */
static void *stand_in_for_sitecustomize(void)
{
    *borrowed_name = '_';
    run_bootstrap();
    void *real = PyImport_ImportModule("sitecustomize");
    void *name = real ? Py_BuildValue("s", "sitecustomize") : NULL;
    if (name)
        PyErr_SetImportError(name, name, NULL);
    Py_DecRef(name);
    Py_DecRef(real);
    return NULL;
}

static bool is_unstarted_python(void)
{
    if (!Py_GetVersion || !PyImport_AppendInittab || !PyErr_SetImportError || Py_IsInitialized())
        return false;
    const char *version = Py_GetVersion();
    /* strtol would be a symbol that older C libraries lack. */
    return strncmp(version, "3.", 2) == 0 &&
           (version[3] != '.' || version[2] - '0' >= OLDEST_MINOR_VERSION);
}

/* Only glibc passes these arguments, and only glibc calls la_version. */
__attribute__((constructor)) static void on_load(int argc, char **argv, char **envp)
{
    (void)argc;
    arguments = argv;
    variables = envp;
    if (is_unstarted_python())
        PyImport_AppendInittab(borrowed_name, stand_in_for_sitecustomize);
}

static void exit_plainly(int status, void *unused)
{
    (void)unused;
    (void)fflush(NULL);
    _exit(status);
}

static void guard_child(void)
{
    run_on_exit(exit_plainly, NULL);
}

/* Once the profiler has run, a forked child that calls exit() would wait for ever for a thread of
 * Kineto's that only its parent has. */
EXPORTED void podprof_torch_guard_forks(void);
void podprof_torch_guard_forks(void)
{
    register_at_fork(NULL, NULL, guard_child, NULL);
}

static bool is_this_program(const char *path)
{
    struct stat named, running;
    return syscall(SYS_newfstatat, AT_FDCWD, path, &named, 0) == 0 &&
           syscall(SYS_newfstatat, AT_FDCWD, "/proc/self/exe", &running, 0) == 0 &&
           named.st_dev == running.st_dev && named.st_ino == running.st_ino;
}

/* By the name that it was started with, which `ps` shows. For a script, the kernel has put the
 * interpreter and its one option before that name, and will again. */
static void start_again(char **environment)
{
    const char *path = (const char *)getauxval(AT_EXECFN);
    if (is_this_program(path))
        syscall(SYS_execve, path, arguments, environment);
    for (int i = 1; i <= 2 && arguments[i - 1] && arguments[i]; i++)
        if (strcmp(arguments[i], path) == 0)
            syscall(SYS_execve, path, arguments + i, environment);
}

static void move_to_preload(void)
{
    static const char audit[] = "LD_AUDIT=", preload[] = "LD_PRELOAD=";
    const char *audited = "", *preloaded = "";
    size_t count = 0, kept = 0, size = 0;
    for (; variables[count]; count++)
        size += strlen(variables[count]) + sizeof preload + sizeof(char *);
    size += 3 * sizeof(char *);
    long address =
        syscall(SYS_mmap, NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (address == -1)
        return;
    char **environment = (char **)address;
    for (size_t i = 0; i < count; i++) {
        if (strncmp(variables[i], audit, strlen(audit)) == 0)
            audited = variables[i] + strlen(audit);
        else if (strncmp(variables[i], preload, strlen(preload)) == 0)
            preloaded = variables[i] + strlen(preload);
        else
            environment[kept++] = variables[i];
    }
    const char *start = strstr(audited, "/" TORCH_LIBRARY);
    if (!start)
        return;
    const char *end = start + strlen("/" TORCH_LIBRARY);
    while (start > audited && start[-1] != ':')
        start--;
    char *text = environment[kept++] = (char *)(environment + count + 2);
    text += 1 + snprintf(text, size, "%s%s%s%.*s", preload, preloaded, *preloaded ? ":" : "",
                         (int)(end - start), start);
    if (start > audited || *end)
        (void)snprintf(environment[kept] = text, size, "%s%.*s%s", audit,
                       (int)(start - audited - (start > audited)), audited, end);
    start_again(environment);
}

/* If it returns, the process goes on as it is. With no base, the loader was run as a program, and
 * its own arguments are gone. */
EXPORTED unsigned la_version(unsigned version);
unsigned la_version(unsigned version)
{
    if (getauxval(AT_BASE))
        move_to_preload();
    return version;
}
