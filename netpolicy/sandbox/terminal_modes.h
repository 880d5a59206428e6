/* Follows the modes that a program sets on the caller's terminal, so that they can be put back after a
 * question. A program can mislead this, but that spoils only its own screen: what a question needs is set
 * whatever was seen. */
#pragma once

#include "base/buffer.h"

enum {
    SEQUENCE_LIMIT = 256,
    MARGINS_LIMIT = 24,
};

/* A zeroed one is for a terminal as a shell leaves it. */
struct terminal_modes {
    enum {
        IN_TEXT,
        IN_ESCAPE,
        IN_CONTROL_SEQUENCE,
        IN_STRING
    } place;
    bool is_in_character;
    size_t length; /* of the unfinished sequence, of which only the start may fit */
    char sequence[SEQUENCE_LIMIT];

    struct chosen_modes {
        bool is_on_alternate_screen;
        bool has_application_keypad;
        unsigned flipped; /* a bit for each switch that is not as usual */
        unsigned mouse;
        unsigned other_keys; /* xterm's modifyOtherKeys */
        char rows[MARGINS_LIMIT];
        char columns[MARGINS_LIMIT];
    } chosen;
    struct buffer colours; /* the sequences that changed the palette */
};

void terminal_modes_follow(struct terminal_modes *modes, struct slice output);
/* False in the middle of a sequence or a character. */
bool terminal_modes_are_at_rest(const struct terminal_modes *modes);
/* Appends what gives a screen with plain output and plain keys, from any state. */
void terminal_modes_set_aside(const struct terminal_modes *modes, struct buffer *out);
/* Appends what undoes that. The content of the alternate screen does not come back. */
void terminal_modes_put_back(const struct terminal_modes *modes, struct buffer *out);
/* Appends what gives the terminal as a shell leaves it, from any state. */
void terminal_modes_reset(const struct terminal_modes *modes, struct buffer *out);
void terminal_modes_free(struct terminal_modes *modes);
