/* Asks the sandbox's questions on the caller's terminal, and meanwhile takes the place of the relay. Where
 * that cannot be done safely, it announces each in a line on standard error.
 *
 *   idle -> settling -> asking <-> pausing -> idle
 *
 * From settling on, none of the sandbox's output is read. While settling, all input is still the sandbox's:
 * what the user was typing, and the terminal's replies to earlier queries. After that none is. An answer
 * needs a random code that is on the screen only beside its question, so keys that were meant for anything
 * else, such as a forged question, are no answer. */
#pragma once

#include "netpolicy/sandbox/answer_line.h"
#include "netpolicy/sandbox/questions.h"
#include "netpolicy/sandbox/terminal.h"

enum {
    CODE_DIGITS = 3
};

/* The caller sets the first four members, and zeroes the rest. */
struct prompt {
    struct terminal *terminal;
    bool can_ask;
    void (*send)(void *context, const struct control_message *answer);
    void *context;

    struct questions questions;
    enum {
        PROMPT_IDLE,
        PROMPT_SETTLING,
        PROMPT_ASKING,
        PROMPT_PAUSING
    } phase;
    uint64_t since;       /* when the phase began */
    uint64_t quiet_since; /* when input last came in it */
    uint64_t pause_ms;
    uint64_t not_before; /* for the next question */
    struct buffer mark;  /* the terminal's reply to our own query, until it has come */
    struct buffer early; /* input that may be the start of that reply */
    char message[256];   /* shown while settling or pausing */
    char code[CODE_DIGITS + 1];
    const char *remark;
    size_t first_row;
    size_t next_row;
    struct answer_line line;
    unsigned wrong_codes; /* since the last answer */
};

/* For a command that has a terminal of its own: whether that is its only way to the caller's. */
bool prompt_is_possible(void);
/* Takes a CONTROL_QUESTION or CONTROL_QUESTION_CLOSED. */
void prompt_hear(struct prompt *prompt, const struct control_message *message);

/* In place of terminal_prepare() and terminal_handle(). The first returns the time limit for poll(). */
int prompt_prepare(const struct prompt *prompt, struct pollfd watched[TERMINAL_POLL_COUNT]);
void prompt_handle(struct prompt *prompt, const struct pollfd watched[TERMINAL_POLL_COUNT]);
void prompt_note_resize(struct prompt *prompt);
/* The sandbox has a second way to the caller's terminal, so from now on questions are only announced. */
void prompt_note_sharing(struct prompt *prompt);
/* Whether keys are now taken from the sandbox. */
static inline bool prompt_has_keys(const struct prompt *prompt) {
    return prompt->phase == PROMPT_ASKING || prompt->phase == PROMPT_PAUSING;
}
/* Gives the screen back, as before a suspension. A question that is still open is asked again. */
void prompt_withdraw(struct prompt *prompt);
/* When the command has ended. It may wait a moment, so that no half answer reaches the caller's shell. */
void prompt_close(struct prompt *prompt);
