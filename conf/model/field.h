/* One named value in a JSON object or a dotenv file. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

enum {
    FIELD_FILE_LIMIT = 256 * 1024
};

enum field_outcome {
    FIELD_FOUND,
    FIELD_ABSENT,   /* also if it is null or empty */
    FIELD_UNUSABLE, /* the text is damaged, or its readers would differ on the value */
};

/* Appends the value. A text that starts with a brace is JSON, in which "a.b" also names b within a. Unless
 * the field is found, `error` says why, and quotes nothing of the text. */
enum field_outcome field_read(struct slice text, const char *name, struct buffer *value, struct error *error);
