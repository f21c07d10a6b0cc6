/* The variables that bring a process under nsys. These functions change our own environment, for
 * the exec that follows. */
#pragma once

#include "base/error.h"

/* In the session's folder: the placeholder's environment, as /proc would show it. */
#define INJECTION_FILE "injection"

/* Takes out what configured the launcher, the hook included. */
void injection_forget_launcher(void);
/* Adds the hook alone, which looks out for the processes that `process` picks. */
void injection_watch(const char *session_folder);
/* Adds nsys's variables and libraries. If the file cannot be read, nothing changes. */
int injection_join(const char *session_folder, struct error *err);
/* Undoes either. */
void injection_leave(void);
