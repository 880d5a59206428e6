/* The line on which an answer is typed. Only plain keys get there: what a terminal sends as an escape
 * sequence, a string or a paste is passed over. */
#pragma once

#include "base/slice.h"

enum {
    ANSWER_LINE_LIMIT = 200
};

enum keystroke {
    KEYSTROKE_NONE,
    KEYSTROKE_EDIT,
    KEYSTROKE_ENTER,
    KEYSTROKE_PASTE,
    KEYSTROKE_INTERRUPT,
    KEYSTROKE_SUSPEND,
};

struct answer_line {
    enum {
        KEYS_PLAIN,
        KEYS_ESCAPE,
        KEYS_SEQUENCE,
        KEYS_STRING,
        KEYS_PASTED
    } place;
    size_t matched; /* of the mark that begins or ends a paste */
    uint64_t last_time;
    size_t length;
    char text[ANSWER_LINE_LIMIT];
};

enum keystroke answer_line_take(struct answer_line *line, char byte, uint64_t now);

static inline struct slice answer_line_text(const struct answer_line *line) {
    return (struct slice){line->text, line->length};
}
