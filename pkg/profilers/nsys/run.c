#include "profilers/nsys/run.h"

#include "base/file.h"
#include "profilers/nsys/launcher/stage.h"
#include "profilers/nsys/record_volume.h"

#include <string.h>

static void remove_folder(const char *folder)
{
    struct error ignored;
    file_remove_tree(folder, &ignored);
}

static char **behind(char *launcher, char **command)
{
    size_t count = 0;
    while (command[count])
        count++;
    char **words = xcalloc(count + 3, sizeof *words);
    words[0] = launcher;
    words[1] = "--";
    memcpy(words + 2, command, count * sizeof *words);
    return words;
}

int nsys_run_prepare(struct local_launch *launch, struct error *err)
{
    AUTO_FREE char *launcher = file_beside_program(LAUNCHER_NAME);
    if (access(launcher, X_OK) < 0)
        return error_errno(err, errno, "nsys needs %s", launcher);
    AUTO_FREE char *folder = file_make_temporary_folder(err);
    if (!folder)
        return -1;

    json_auto_t *spec = options_to_spec(launch->options);
    AUTO_FREE char *order = json_dumps(spec, JSON_COMPACT);
    setenv(LAUNCH_ENV_ORDER, order, true);
    setenv(LAUNCH_ENV_FOLDER, folder, true);
    struct settings settings = settings_read();
    AUTO_FREE char *resolved = settings.folder;
    if (stage(&settings, &(struct stage_source){ .is_local = true }, err) < 0) {
        remove_folder(folder);
        return -1;
    }
    launch->folder = TAKE(folder);
    launch->command = behind(TAKE(launcher), launch->command);
    return 0;
}

void nsys_run_release(struct local_launch *launch)
{
    remove_folder(launch->folder);
    free(TAKE(launch->folder));
    free(launch->command[0]);
    free(TAKE(launch->command));
}
