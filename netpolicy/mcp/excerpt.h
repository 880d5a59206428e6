/* The part of a file that a model asked for, picked out as the file streams past. */
#pragma once

#include "base/buffer.h"

enum {
    EXCERPT_TEXT_LIMIT = 32 * 1024
};

struct excerpt {
    /* The caller sets these. Lines are counted from 1, starting at `first_byte`. */
    uint64_t first_byte;
    uint64_t first_line;
    uint64_t line_count;

    uint64_t skipped_bytes;
    uint64_t skipped_lines;
    struct buffer kept; /* the caller frees it */
    bool is_full;       /* the file goes on past all that can be shown */
};

void excerpt_add(struct excerpt *excerpt, struct slice piece);
/* The media type, if what is kept is one whole picture; else NULL. */
const char *excerpt_picture_type(const struct excerpt *excerpt);
/* Appends the text, and to `notes` what was left out and how to get it. */
void excerpt_show(const struct excerpt *excerpt, struct buffer *text, struct buffer *notes);
