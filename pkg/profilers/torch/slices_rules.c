#include "profilers/torch/slices_rules.h"

#include "api/protocol.h"
#include "base/text.h"
#include "profile/segment.h"
#include "profilers/torch/volume.h"

#include <string.h>

#define SLICE_DIGITS 6

static bool is_trace(const char *name)
{
    return strspn(name, "0123456789") == SLICE_DIGITS &&
           text_equal(name + SLICE_DIGITS, TORCH_SLICE_ENDING) &&
           strtol(name, NULL, 10) < TORCH_MAX_PROCESSES;
}

/* The samples make a report even if the program died with its trace. */
static bool is_slice(const char *name)
{
    return is_trace(name) || segment_file_number(name, &(uint32_t){ 0 });
}

static int admit_file(const char *name, uint64_t size, struct error *err)
{
    if (is_trace(name) || (text_equal(name, TORCH_DESCRIPTION) && size <= MAX_RECORDING_FILE_BYTES))
        return 0;
    return error_invalid(err,
                         "a torch capture's files are up to %d such as 000000" TORCH_SLICE_ENDING
                         ", and " TORCH_DESCRIPTION " of at most %d bytes",
                         TORCH_MAX_PROCESSES, MAX_RECORDING_FILE_BYTES);
}

const struct slices_rules torch_slices_rules = { TORCH_DESCRIPTION, admit_file, is_slice };
