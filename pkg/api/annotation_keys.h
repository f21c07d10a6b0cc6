/* The annotations that are no ordinary option. */
#pragma once

#include "api/options.h"

#define ANNOTATION_PROFILE ANNOTATION_PREFIX "profile"
#define ANNOTATION_WATCH ANNOTATION_PREFIX "watch"
#define ANNOTATION_KEEP ANNOTATION_PREFIX "keep"

/* Written by the controller. */
#define ANNOTATION_STATUS ANNOTATION_PREFIX "status"
#define ANNOTATION_REPORT ANNOTATION_PREFIX "report"
#define ANNOTATION_HANDLED ANNOTATION_PREFIX "handled"
#define ANNOTATION_WATCHED ANNOTATION_PREFIX "watched"
#define ANNOTATION_ADMISSION ANNOTATION_PREFIX "admission"
#define ANNOTATION_AGENT_REMOVED ANNOTATION_PREFIX "agent-removed"
#define ANNOTATION_AGENT_CLAIM ANNOTATION_PREFIX "claim-"
