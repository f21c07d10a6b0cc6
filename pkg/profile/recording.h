/* A watch's recording: a chunk for each second, in packs. A pack is chunks one after another, so
 * any part of one that ends between chunks is a pack too. Consecutive chunks form a chain, which
 * shares its tables and its compression and may span several packs. A chunk can be read only after
 * those before it in its chain. docs/recordings.md describes the format. */
#pragma once

#include "profile/segment.h"

#define RECORDING_GAP_REMEDY                                                                       \
    "Read the agent's log, and the watch's status.recording, for why the recorder stopped or its " \
    "data could not be stored."

struct recording_writer;

/* A chain is a small part of `keep_ms`, as it is deleted only as a whole. */
struct recording_writer *recording_writer_new(int64_t keep_ms);
void recording_writer_free(struct recording_writer *writer);
/* Appends one chunk to `out`. Times are kept to the millisecond, counters of time to a tenth of
 * one, and memory to the KiB. `profile` may be NULL. */
void recording_write(struct recording_writer *writer, const struct segment_info *info,
                     const struct profile *profile, struct buffer *out);
/* Makes the next chunk begin a chain. Call it if the last one was lost. */
void recording_writer_restart(struct recording_writer *writer);

/* `info` and `profile` are borrowed. The segments are numbered from 0, and one that follows a gap
 * has the finding RecordingHasGap. */
typedef int recording_visit(void *context, const struct segment_info *info,
                            const struct profile *profile, struct error *err);

struct recording_reader;

/* It visits each second that overlaps the range, whole and once. */
struct recording_reader *recording_reader_new(int64_t from_ms, int64_t to_ms,
                                              recording_visit *visit, void *context);
void recording_reader_free(struct recording_reader *reader);
/* Give it one run's packs in the order of their names; recording_packs_choose tells which. Packs
 * may overlap. A damaged one gives what precedes the damage and then fails, and the reader can go
 * on with the next. The kind is ERROR_UNSUPPORTED for a newer format version, and
 * ERROR_UNKNOWN_FORMAT for no pack. */
int recording_reader_add(struct recording_reader *reader, const void *pack, size_t size,
                         struct error *err);
