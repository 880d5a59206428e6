/* What a request would do, in the words that a person is asked to approve. All that the sandbox chose is
 * either one word without spaces, or is quoted. So it cannot pass for our own text. */
#pragma once

#include "base/buffer.h"

enum {
    ACTION_NAME_LIMIT = 200
};

/* A zeroed one is empty. */
struct actions {
    struct buffer headline; /* the first action that asks, such as "push to refs/heads/main" */
    struct buffer asked;    /* lines about the actions that ask */
    struct buffer others;   /* lines about those that would be sent with them */
    size_t count;
    size_t left_out;   /* actions that there was no room for */
    bool are_too_many; /* to ask about, since the sandbox could hide one behind the others */
    bool says_all;     /* a preview of the body would add nothing */
};

/* Adds "VERB NAME" with `rest` behind it. Returns where further lines about it go, or NULL if there is no
 * room. */
struct buffer *actions_add(struct actions *actions, bool asks, const char *verb, struct slice name,
                           const char *rest);
/* Whether one more line fits. Leaving out one that asks sets `are_too_many`. */
bool actions_make_room(struct actions *actions, const struct buffer *lines);
void actions_free(struct actions *actions);

/* These write printable ASCII: at most about `limit` bytes, and then a note of how much is cut. */
void quote_word(struct buffer *out, struct slice text, size_t limit);  /* with percent escapes */
void quote_text(struct buffer *out, struct slice text, size_t limit);  /* in quotes, with backslash escapes */
void quote_json(struct buffer *out, struct slice valid, size_t limit); /* without the space between tokens */
