#include "profilers/torch/run.h"

#include "base/file.h"
#include "profilers/torch/volume.h"

#include <string.h>

int torch_run_prepare(struct local_launch *launch, struct error *err)
{
    AUTO_FREE char *library = file_beside_program(TORCH_LIBRARY);
    if (access(library, R_OK) < 0)
        return error_errno(err, errno, "torch needs %s", library);
    if (strpbrk(library, " :"))
        return error_invalid(err, "LD_PRELOAD cannot name %s, as it has a space or a colon",
                             library);
    if (!(launch->folder = file_make_temporary_folder(err)))
        return -1;
    const char *own = getenv("LD_PRELOAD") ?: "";
    AUTO_FREE char *preloaded = xasprintf("%s%s%s", own, *own ? ":" : "", library);
    setenv("LD_PRELOAD", preloaded, true);
    setenv(TORCH_ENV_FOLDER, launch->folder, true);
    return 0;
}

void torch_run_release(struct local_launch *launch)
{
    struct error ignored;
    file_remove_tree(launch->folder, &ignored);
    free(TAKE(launch->folder));
}
