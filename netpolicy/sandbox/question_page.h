/* Draws a question, or a message in its place, on the whole of a screen whose modes have been set aside. */
#pragma once

#include "netpolicy/sandbox/questions.h"

#include <sys/ioctl.h>

enum {
    ANSWER_COUNT = 4
};

/* The words of CONTROL_ANSWER. Each is typed as its first letter and a code. */
extern const char *const answer_words[ANSWER_COUNT];

struct question_page {
    const struct question *question;
    size_t others; /* that wait behind it */
    const char *code;
    const char *remark; /* or NULL */
    size_t first_row;   /* of a question that is longer than the screen */
    struct slice typed;
};

/* Returns the first row of the next page, or 0 if this one is the last. The code comes last, so nobody has
 * it who has not been shown all of the question. */
size_t question_page_draw(const struct question_page *page, struct winsize size, struct buffer *out);
void question_page_draw_message(const char *message, struct winsize size, struct buffer *out);
