/* What the controller counts, in Prometheus's text format. Safe from any thread. */
#pragma once

#include "base/buffer.h"
#include "base/json.h"

#include <stdatomic.h>

struct metrics;

struct metrics *metrics_new(void);
void metrics_free(struct metrics *metrics);

void metrics_note_admission(struct metrics *metrics, int64_t duration_ns);
/* For a Capture or a CaptureSet that has just entered its phase. */
void metrics_note_phase(struct metrics *metrics, const json_t *object);
atomic_uint_fast64_t *metrics_received_bytes(struct metrics *metrics);

void metrics_print(struct metrics *metrics, struct buffer *out);
/* The two lines that come before a metric's samples. */
void metrics_print_heading(struct buffer *out, const char *name, const char *type,
                           const char *help);
/* In quotes, and escaped. */
void metrics_print_label_value(struct buffer *out, const char *value);
