#include "netpolicy/sandbox/answer_line.h"

#define PASTE_START "\33[200~"
#define PASTE_END "\33[201~"
#define CONTROL(letter) ((letter) - '@')

enum {
    ESCAPE = 0x1b,
    DELETE = 0x7f,
    /* A terminal sends a sequence at once, so after this long its start was a key of its own, such as Esc. */
    ESCAPE_PATIENCE_MS = 50,
    SEQUENCE_PATIENCE_MS = 1000,
};

static enum keystroke take_plain(struct answer_line *line, char byte) {
    switch (byte) {
    case '\r':
    case '\n':
        return KEYSTROKE_ENTER;
    case CONTROL('C'):
        return KEYSTROKE_INTERRUPT;
    case CONTROL('Z'):
        return KEYSTROKE_SUSPEND;
    case CONTROL('U'):
        line->length = 0;
        return KEYSTROKE_EDIT;
    case '\b':
    case DELETE:
        line->length -= line->length > 0;
        return KEYSTROKE_EDIT;
    default:
        if (ascii_is_control(byte) || (byte & 0xc0) == 0x80 || line->length == sizeof line->text)
            return KEYSTROKE_NONE;
        line->text[line->length++] = (char)(byte & 0x80 ? '?' : byte);
        return KEYSTROKE_EDIT;
    }
}

static bool completes(struct answer_line *line, const char *mark, char byte) {
    line->matched = byte == mark[line->matched] ? line->matched + 1 : byte == ESCAPE;
    if (mark[line->matched])
        return false;
    line->matched = 0;
    return true;
}

enum keystroke answer_line_take(struct answer_line *line, char byte, uint64_t now) {
    if (now - line->last_time > (line->place == KEYS_ESCAPE ? ESCAPE_PATIENCE_MS : SEQUENCE_PATIENCE_MS))
        line->place = KEYS_PLAIN;
    line->last_time = now;
    if (line->place == KEYS_PASTED) {
        line->place = completes(line, PASTE_END, byte) ? KEYS_PLAIN : KEYS_PASTED;
    } else if (completes(line, PASTE_START, byte)) {
        line->place = KEYS_PASTED;
        return KEYSTROKE_PASTE;
    } else if (byte == ESCAPE) {
        line->place = KEYS_ESCAPE;
    } else if (line->place == KEYS_ESCAPE) {
        line->place = byte == '[' || byte == 'O'        ? KEYS_SEQUENCE
                      : slice_has(SLICE("]P^_X"), byte) ? KEYS_STRING
                                                        : KEYS_PLAIN;
    } else if (line->place == KEYS_PLAIN) {
        return take_plain(line, byte);
    } else if (line->place == KEYS_SEQUENCE ? byte >= '@' : byte == '\a') {
        line->place = KEYS_PLAIN;
    }
    return KEYSTROKE_NONE;
}
