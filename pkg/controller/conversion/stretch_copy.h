/* Gives a Capture of a stretch a raw folder of its own, so that its report outlives the recording.
 * Files are chosen by their names, and never parsed. */
#pragma once

#include "controller/conversion/task.h"

/* Can be repeated. ERROR_EMPTY, with a finding, if the store has nothing of the stretch. */
int stretch_copy(struct conversion_task *task, struct error *err);
