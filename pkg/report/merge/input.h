/* Reading the files of a report, which may be hostile. */
#pragma once

#include "base/buffer.h"
#include "base/json.h"

#include <stdio.h>

/* Fails for anything but a regular file. The caller closes `*out`. */
int input_open(const char *folder, const char *name, FILE **out, struct error *err);
/* Fails if the open file is shorter than the report's manifest says. */
int input_check_whole(const char *folder, const char *name, FILE *file, struct error *err);
/* The text of a row's last cell, which alone may be in quotes. It is changed in place. */
char *input_last_cell(char *cell);
/* The next line without its end, in `line`. Returns 1, or 0 at the end of the file. */
int input_line(FILE *file, struct buffer *line, struct error *err);
/* An object with a "formatVersion" that this program knows. */
int input_json(const char *folder, const char *name, json_t **out, struct error *err);
/* Fails if the output folder is this one, whose report it would replace. */
int input_check_apart(const char *folder, const char *output_folder, struct error *err);
/* A number from JSON, kept between 0 and `max`. */
double input_number(const json_t *value, double max);

static inline void cleanup_file(FILE **file)
{
    if (*file)
        fclose(*file);
}

#define AUTO_FILE AUTO(cleanup_file)
