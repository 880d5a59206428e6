/* The sequences are those of ECMA-48, and of xterm's "Control Sequences". */
#include "netpolicy/sandbox/terminal_modes.h"

#define CSI "\33["
#define OSC "\33]"
#define ST "\33\\"
#define PLAIN_CHARACTERS "\33(B\17\33W" CSI "0m" /* ASCII, no protected cells and no attributes */

enum {
    ESCAPE = 0x1b,
    CANCEL = 0x18,
    SUBSTITUTE = 0x1a,
    COLOURS_LIMIT = 16 * 1024,
};

static const struct {
    unsigned number;
    bool is_private;
    bool is_usually_on;
} switches[] = {
    {2, false},       /* a locked keyboard */
    {4, false},       /* insertion */
    {6, true},        /* positions count from the margins */
    {7, true, true},  /* wrapping */
    {25, true, true}, /* a visible cursor */
    {69, true},       /* left and right margins */
    {1004, true},     /* reports of focus */
    {2004, true},     /* bracketed paste */
    {2026, true},     /* synchronized output */
    {9001, true},     /* keys as Windows reports them */
};

static unsigned take_number(struct slice *parameters) {
    uint64_t number = 0;
    return slice_to_number(slice_take_until(parameters, ';'), UINT16_MAX, &number) ? (unsigned)number : 0;
}

static void follow_mode(struct chosen_modes *chosen, bool is_private, unsigned number, bool is_on) {
    if (is_private && (number == 47 || number == 1047 || number == 1049))
        chosen->is_on_alternate_screen = is_on;
    if (is_private && (number == 9 || (number >= 1000 && number <= 1003)))
        chosen->mouse = is_on ? number : 0;
    for (size_t i = 0; i < COUNT_OF(switches); i++)
        if (switches[i].is_private == is_private && switches[i].number == number)
            chosen->flipped =
                is_on == switches[i].is_usually_on ? chosen->flipped & ~(1U << i) : chosen->flipped | 1U << i;
}

static void follow_control_sequence(struct chosen_modes *chosen, struct slice parameters, char final) {
    if (final == 'h' || final == 'l') {
        bool is_private = slice_take_prefix(&parameters, SLICE("?"));
        while (parameters.length)
            follow_mode(chosen, is_private, take_number(&parameters), final == 'h');
    } else if (final == 'm') {
        if (parameters.data[0] == '>' && slice_take_prefix(&parameters, SLICE(">")) &&
            take_number(&parameters) == 4)
            chosen->other_keys = take_number(&parameters);
    } else if (final == 'r' && (!parameters.length || slice_is_word(parameters, ";"))) {
        slice_to_string(parameters, chosen->rows, sizeof chosen->rows);
    } else if (final == 's' && slice_is_word(parameters, ";")) {
        slice_to_string(parameters, chosen->columns, sizeof chosen->columns);
    }
}

static void follow_string(struct terminal_modes *modes, struct slice string) {
    struct slice rest = string;
    if (!slice_take_prefix(&rest, SLICE(OSC)) || slice_has(rest, '?') ||
        buffer_length(&modes->colours) > COLOURS_LIMIT)
        return;
    unsigned number = take_number(&rest);
    bool undoes = number == 104 || number == 110 || number == 111;
    if (number == 4 || number == 10 || number == 11 || (undoes && buffer_length(&modes->colours))) {
        buffer_append(&modes->colours, string);
        buffer_append(&modes->colours, SLICE(ST));
    }
}

static struct slice sequence_of(const struct terminal_modes *modes) {
    return slice_first((struct slice){modes->sequence, SEQUENCE_LIMIT}, modes->length);
}

static void follow_escape(struct terminal_modes *modes, char final) {
    modes->place = final == '['                       ? IN_CONTROL_SEQUENCE
                   : slice_has(SLICE("]P^_X"), final) ? IN_STRING
                                                      : IN_TEXT;
    if (final == '=' || final == '>')
        modes->chosen.has_application_keypad = final == '=';
    if (final == 'c')
        modes->chosen = (struct chosen_modes){0};
}

static void follow_byte(struct terminal_modes *modes, char byte) {
    if (modes->place == IN_STRING && (byte == ESCAPE || byte == '\a')) {
        follow_string(modes, sequence_of(modes));
        modes->place = IN_TEXT;
    }
    if (byte == ESCAPE) {
        modes->place = IN_ESCAPE;
        modes->length = 0;
    } else if (byte == CANCEL || byte == SUBSTITUTE) {
        modes->place = IN_TEXT;
    } else if (modes->place == IN_ESCAPE && byte >= '0') {
        if (modes->length == 1)
            follow_escape(modes, byte);
        else
            modes->place = IN_TEXT;
    } else if (modes->place == IN_CONTROL_SEQUENCE && byte >= '@') {
        follow_control_sequence(&modes->chosen, slice_skip(sequence_of(modes), strlen(CSI)), byte);
        modes->place = IN_TEXT;
    }
    if (modes->length < SEQUENCE_LIMIT)
        modes->sequence[modes->length] = byte;
    modes->length++;
}

static bool ends_within_character(struct slice text) {
    for (size_t count = 1; count < 4 && count <= text.length; count++) {
        uint8_t byte = (uint8_t)text.data[text.length - count];
        if ((byte & 0xc0) != 0x80)
            return count < (byte >= 0xf0 ? 4U : byte >= 0xe0 ? 3U : byte >= 0xc0 ? 2U : 1U);
    }
    return false;
}

void terminal_modes_follow(struct terminal_modes *modes, struct slice output) {
    const char *end = output.data + output.length;
    modes->is_in_character = ends_within_character(output);
    for (const char *next = output.data; next < end; next++) {
        if (modes->place == IN_TEXT && !(next = memchr(next, ESCAPE, (size_t)(end - next))))
            return;
        follow_byte(modes, *next);
    }
}

bool terminal_modes_are_at_rest(const struct terminal_modes *modes) {
    return modes->place == IN_TEXT && !modes->is_in_character;
}

static void append_switches(unsigned flipped, struct buffer *out) {
    for (size_t i = 0; i < COUNT_OF(switches); i++)
        buffer_append_format(out, CSI "%s%u%c", switches[i].is_private ? "?" : "", switches[i].number,
                             (flipped >> i & 1) != switches[i].is_usually_on ? 'h' : 'l');
}

void terminal_modes_set_aside(const struct terminal_modes *modes, struct buffer *out) {
    /* Ends any sequence or string, and leaves Tektronix mode, VT52 mode, the printer and the status line. */
    buffer_append(out, SLICE("\30" ST "\33\3\30\33<" CSI "4i" CSI "0$}"));
    buffer_append(out, SLICE("\0337")); /* saves the cursor, with its attributes and character sets */
    if (!modes->chosen.is_on_alternate_screen)
        buffer_append(out, SLICE(CSI "?1049h"));
    if (buffer_length(&modes->colours))
        buffer_append(out, SLICE(OSC "104" ST OSC "110" ST OSC "111" ST));
    append_switches(0, out);
    buffer_append(out, SLICE(CSI "?9l" CSI "?1000l" CSI "?1001l" CSI "?1002l" CSI "?1003l"));
    /* Plain keys: a new level on kitty's stack, no modifyOtherKeys, and digits on the keypad. */
    buffer_append(out, SLICE(CSI ">0u" CSI ">4;0m\33>"));
    buffer_append(out, SLICE(CSI "r" PLAIN_CHARACTERS)); /* and no margins */
}

/* The terminal has dropped the start of the sequence. If that did not fit, the rest goes into a string that
 * means nothing. */
static void append_unfinished(const struct terminal_modes *modes, struct buffer *out) {
    if (modes->place != IN_TEXT && modes->length <= SEQUENCE_LIMIT)
        buffer_append(out, sequence_of(modes));
    else if (modes->place == IN_STRING)
        buffer_append(out, SLICE(OSC "9999;"));
}

void terminal_modes_put_back(const struct terminal_modes *modes, struct buffer *out) {
    const struct chosen_modes *chosen = &modes->chosen;
    buffer_append(out, SLICE(CSI "<u" CSI "r" CSI "0m" CSI "2J"));
    if (!chosen->is_on_alternate_screen)
        buffer_append(out, SLICE(CSI "?1049l"));
    append_switches(chosen->flipped, out);
    if (chosen->mouse)
        buffer_append_format(out, CSI "?%uh", chosen->mouse);
    if (chosen->other_keys)
        buffer_append_format(out, CSI ">4;%um", chosen->other_keys);
    if (chosen->has_application_keypad)
        buffer_append(out, SLICE("\33="));
    if (chosen->rows[0])
        buffer_append_format(out, CSI "%sr", chosen->rows);
    if (chosen->columns[0])
        buffer_append_format(out, CSI "%ss", chosen->columns);
    buffer_append(out, SLICE("\0338"));
    buffer_append(out, buffer_slice(&modes->colours));
    append_unfinished(modes, out);
}

void terminal_modes_reset(const struct terminal_modes *modes, struct buffer *out) {
    terminal_modes_set_aside(modes, out);
    terminal_modes_put_back(&(struct terminal_modes){0}, out);
    buffer_append(out, SLICE(PLAIN_CHARACTERS)); /* the saved cursor brought its own back */
}

void terminal_modes_free(struct terminal_modes *modes) {
    buffer_free(&modes->colours);
}
