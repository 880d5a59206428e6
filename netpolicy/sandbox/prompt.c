#include "netpolicy/sandbox/prompt.h"

#include "base/file.h"
#include "base/system.h"
#include "netpolicy/sandbox/question_page.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    REST_PATIENCE_MS = 300, /* for the program to finish a sequence */
    TYPING_PAUSE_MS = 700,
    MARK_PATIENCE_MS = 2 * SECONDS, /* some terminals never reply */
    ANSWERED_PAUSE_MS = 300,        /* for an Enter that bounces or repeats */
    SURPRISE_PAUSE_MS = 1500,       /* for the user to notice that the question has gone */
    LONGEST_PAUSE_MS = 10 * SECONDS,
    SIGNAL_PAUSE_MS = 2 * SECONDS, /* for the program to act on Ctrl-C or Ctrl-Z */
    MARK_POSITIONS = 4,
    WRONG_CODE_LIMIT = 5,
    TYPED_LIMIT = 4 * 1024 * 1024,
};

bool prompt_is_possible(void) {
    struct stat status[3];
    const char *type = getenv("TERM");
    for (int stream = 0; stream < 3; stream++)
        if (fstat(stream, &status[stream]) < 0)
            return false;
    /* Whoever reads a pipe may write to this terminal, as `tee` does. */
    mode_t errors = status[STDERR_FILENO].st_mode;
    return status[STDIN_FILENO].st_rdev == status[STDOUT_FILENO].st_rdev && !S_ISFIFO(errors) &&
           !S_ISSOCK(errors) && !(type && strcmp(type, "dumb") == 0);
}

static unsigned random_below(unsigned limit) {
    unsigned number = 0;
    random_fill(&number, sizeof number);
    return number % limit;
}

static void show(struct slice text) {
    descriptor_write(STDOUT_FILENO, text); /* a terminal that has gone also ends our input */
}

static void draw(struct prompt *prompt) {
    AUTO_BUFFER struct buffer out = {0};
    if (prompt->phase == PROMPT_ASKING)
        prompt->next_row = question_page_draw(
            &(struct question_page){questions_oldest(&prompt->questions), prompt->questions.count - 1,
                                    prompt->code, prompt->remark, prompt->first_row,
                                    answer_line_text(&prompt->line)},
            terminal_size(), &out);
    else if (prompt->phase != PROMPT_IDLE)
        question_page_draw_message(prompt->message, terminal_size(), &out);
    show(buffer_slice(&out));
}

/* A terminal replies in order. So once it has reported these random positions of the cursor, it has replied
 * to all that the sandbox asked of it. */
static void ask_for_mark(struct prompt *prompt, struct buffer *out) {
    struct winsize size = terminal_size();
    buffer_clear(&prompt->mark);
    for (int i = 0; i < MARK_POSITIONS; i++) {
        unsigned row = 1 + random_below(size.ws_row);
        unsigned column = 1 + random_below(size.ws_col);
        buffer_append_format(out, "\33[%u;%uH\33[6n", row, column);
        buffer_append_format(&prompt->mark, "\33[%u;%uR", row, column);
    }
}

static void begin_settling(struct prompt *prompt) {
    AUTO_BUFFER struct buffer out = {0};
    prompt->phase = PROMPT_SETTLING;
    snprintf(prompt->message, sizeof prompt->message, "a question follows once you have stopped typing.");
    terminal_modes_set_aside(&prompt->terminal->modes, &out);
    buffer_append(&out, SLICE("\33[2J"));
    question_page_draw_message(prompt->message, terminal_size(), &out);
    ask_for_mark(prompt, &out);
    show(buffer_slice(&out));
    prompt->since = prompt->quiet_since = clock_now();
}

static void begin_asking(struct prompt *prompt) {
    unsigned earlier = (unsigned)strtoul(prompt->code, NULL, 10);
    prompt->phase = PROMPT_ASKING;
    snprintf(prompt->code, sizeof prompt->code, "%03u", (earlier + 1 + random_below(999)) % 1000);
    prompt->remark = NULL;
    prompt->first_row = prompt->line.length = 0;
    show(SLICE("\33[?2004h")); /* so that a paste can be told from keys */
    draw(prompt);
}

static void begin_pause(struct prompt *prompt, uint64_t pause_ms, const char *what, const char *detail) {
    prompt->phase = PROMPT_PAUSING;
    prompt->pause_ms = pause_ms;
    prompt->since = prompt->quiet_since = clock_now();
    snprintf(prompt->message, sizeof prompt->message, "%s%.100s.\nKeys are ignored for a moment.", what,
             detail);
    draw(prompt);
}

/* Only a flood of replies, which the sandbox has asked for itself, comes near the limit. */
static void pass_on(struct prompt *prompt, struct slice input) {
    if (buffer_length(&prompt->terminal->typed) < TYPED_LIMIT)
        buffer_append(&prompt->terminal->typed, input);
}

static void pass_on_early(struct prompt *prompt, size_t kept) {
    size_t count = buffer_length(&prompt->early) - kept;
    pass_on(prompt, slice_first(buffer_slice(&prompt->early), count));
    buffer_consume(&prompt->early, count);
}

static void take_early_input(struct prompt *prompt, struct slice input) {
    buffer_append(&prompt->early, input);
    struct slice early = buffer_slice(&prompt->early);
    struct slice mark = buffer_slice(&prompt->mark);
    const char *found = mark.length ? memmem(early.data, early.length, mark.data, mark.length) : NULL;
    if (found) {
        pass_on_early(prompt, early.length - (size_t)(found - early.data));
        buffer_consume(&prompt->early, mark.length);
        buffer_clear(&prompt->mark);
    }
    pass_on_early(prompt, slice_first(buffer_slice(&prompt->early), buffer_length(&prompt->mark)).length);
}

void prompt_withdraw(struct prompt *prompt) {
    AUTO_BUFFER struct buffer out = {0};
    if (prompt->phase == PROMPT_IDLE)
        return;
    prompt->phase = PROMPT_IDLE;
    prompt->since = clock_now();
    pass_on_early(prompt, 0);
    terminal_modes_put_back(&prompt->terminal->modes, &out);
    show(buffer_slice(&out));
    if (prompt->terminal->modes.chosen.is_on_alternate_screen)
        terminal_ask_for_repaint(prompt->terminal);
}

static void answer(struct prompt *prompt, struct question *question, const char *word) {
    prompt->send(prompt->context,
                 &(struct control_message){CONTROL_ANSWER, {slice_of(question->id), slice_of(word)}});
    questions_remove(&prompt->questions, question);
}

static const char *word_for(const struct question *question, char letter) {
    for (size_t i = 0; i < ANSWER_COUNT; i++)
        if (answer_words[i][0] == ascii_lower(letter) && question_offers(question, answer_words[i]))
            return answer_words[i];
    return NULL;
}

static void take_line(struct prompt *prompt) {
    struct question *question = questions_oldest(&prompt->questions);
    struct slice line = slice_trim(answer_line_text(&prompt->line));
    uint64_t number = 0;
    const char *word =
        line.length == 1 + CODE_DIGITS && slice_to_number(slice_skip(line, 1), UINT64_MAX, &number)
            ? word_for(question, line.data[0])
            : NULL;
    prompt->line.length = 0;
    if (!line.length) {
        prompt->first_row = prompt->next_row; /* from the last page back to the first */
    } else if (word && !prompt->next_row && slice_equals(slice_skip(line, 1), slice_of(prompt->code))) {
        prompt->wrong_codes = 0;
        answer(prompt, question, word);
        begin_pause(prompt, ANSWERED_PAUSE_MS, "you answered: ", word);
    } else if (word && ++prompt->wrong_codes == WRONG_CODE_LIMIT) {
        prompt->can_ask = false;
        begin_pause(prompt, SURPRISE_PAUSE_MS,
                    "too many codes were wrong, so this terminal takes no more answers", "");
    } else {
        prompt->remark = "That was no answer, and the program did not get it.";
    }
}

/* The program gets the key, and time to act on it. So questions cannot keep the user from stopping it. */
static void take_signal_key(struct prompt *prompt, enum keystroke keystroke, char key) {
    if (keystroke == KEYSTROKE_INTERRUPT)
        list_each (link, &prompt->questions.all)
            answer(prompt, question_of(link), "no");
    prompt_withdraw(prompt);
    pass_on(prompt, (struct slice){&key, 1});
    prompt->not_before = clock_now() + SIGNAL_PAUSE_MS;
}

static void take_keys(struct prompt *prompt, struct slice keys) {
    bool has_changed = false;
    for (size_t i = 0; i < keys.length && prompt->phase != PROMPT_IDLE; i++) {
        enum keystroke keystroke = answer_line_take(&prompt->line, keys.data[i], prompt->quiet_since);
        has_changed |= keystroke != KEYSTROKE_NONE;
        if (keystroke == KEYSTROKE_INTERRUPT || keystroke == KEYSTROKE_SUSPEND)
            take_signal_key(prompt, keystroke, keys.data[i]);
        else if (keystroke == KEYSTROKE_PASTE)
            prompt->remark = "A paste is no answer, and the program did not get it.";
        else if (keystroke == KEYSTROKE_ENTER && prompt->phase == PROMPT_ASKING)
            take_line(prompt);
    }
    if (has_changed && prompt->phase == PROMPT_ASKING)
        draw(prompt);
}

static void take_input(struct prompt *prompt) {
    AUTO_BUFFER struct buffer input = {0};
    terminal_read(prompt->terminal, &input);
    prompt->quiet_since = clock_now();
    if (prompt->phase == PROMPT_SETTLING)
        take_early_input(prompt, buffer_slice(&input));
    else
        take_keys(prompt, buffer_slice(&input));
}

static const char *explain_closing(const char *outcome) {
    static const char *const sentences[][2] = {
        {"once", "it was allowed once elsewhere"},
        {"sandbox", "it was allowed for this sandbox elsewhere"},
        {"always", "it was allowed always elsewhere"},
        {"no", "it was refused elsewhere"},
        {"timeout", "no answer came in time"},
        {"withdrawn", "its request no longer waits for it"},
        {"stopped", "the proxy has stopped"},
    };
    for (size_t i = 0; i < COUNT_OF(sentences); i++)
        if (strcmp(outcome, sentences[i][0]) == 0)
            return sentences[i][1];
    return outcome;
}

/* An id always stands for the same request, and only remarks change, such as how many wait behind it. So the
 * code stays good. A question of several pages is left as it is, or a row could slip between two of them. */
void prompt_hear(struct prompt *prompt, const struct control_message *message) {
    struct question *known = questions_find(&prompt->questions, message->fields[0]);
    bool is_shown = known && prompt->phase == PROMPT_ASKING && known == questions_oldest(&prompt->questions);
    if (prompt->phase == PROMPT_IDLE && !prompt->questions.count)
        prompt->since = clock_now();
    if (message->type == CONTROL_QUESTION) {
        if (!is_shown || !(prompt->first_row || prompt->next_row))
            questions_put(&prompt->questions, message);
    } else if (known) {
        AUTO_FREE char *outcome = question_printable(message->fields[1]);
        if (is_shown)
            begin_pause(prompt, SURPRISE_PAUSE_MS, "the question was closed: ", explain_closing(outcome));
        questions_remove(&prompt->questions, known);
    }
    if (prompt->phase == PROMPT_ASKING)
        draw(prompt);
}

static bool has_one_to_ask(const struct prompt *prompt) {
    return prompt->questions.count && prompt->can_ask && prompt->terminal->is_raw &&
           !prompt->terminal->has_input_ended;
}

/* When the phase ends unless more input comes, or UINT64_MAX. */
static uint64_t end_of_phase(const struct prompt *prompt) {
    if (prompt->phase == PROMPT_SETTLING)
        return MAX(prompt->quiet_since + TYPING_PAUSE_MS,
                   buffer_length(&prompt->mark) ? prompt->since + MARK_PATIENCE_MS : 0);
    if (prompt->phase == PROMPT_PAUSING)
        return prompt->quiet_since - prompt->since < LONGEST_PAUSE_MS ? prompt->quiet_since + prompt->pause_ms
                                                                      : 0;
    if (prompt->phase == PROMPT_ASKING)
        return has_one_to_ask(prompt) ? UINT64_MAX : 0;
    if (!has_one_to_ask(prompt))
        return UINT64_MAX;
    return MAX(prompt->not_before,
               terminal_modes_are_at_rest(&prompt->terminal->modes) ? 0 : prompt->since + REST_PATIENCE_MS);
}

static void advance(struct prompt *prompt) {
    uint64_t end = end_of_phase(prompt);
    if (end == UINT64_MAX || clock_now() < end)
        return;
    pass_on_early(prompt, 0);
    if (!has_one_to_ask(prompt))
        prompt_withdraw(prompt);
    else if (prompt->phase == PROMPT_IDLE)
        begin_settling(prompt);
    else
        begin_asking(prompt);
}

/* A command's terminal may come a moment after its first question. */
static void announce(struct prompt *prompt) {
    const struct terminal *terminal = prompt->terminal;
    if (prompt->phase != PROMPT_IDLE || has_one_to_ask(prompt) || (prompt->can_ask && terminal->master < 0))
        return;
    list_each (link, &prompt->questions.all) {
        bool is_new = !question_of(link)->is_announced;
        question_announce(question_of(link));
        if (is_new && terminal->is_raw && isatty(STDERR_FILENO))
            descriptor_write(STDERR_FILENO, SLICE("\r"));
    }
}

int prompt_prepare(const struct prompt *prompt, struct pollfd watched[TERMINAL_POLL_COUNT]) {
    const struct terminal *terminal = prompt->terminal;
    uint64_t end = end_of_phase(prompt);
    if (prompt->phase == PROMPT_IDLE) {
        terminal_prepare(terminal, watched);
        end = terminal->repaint_end && terminal->repaint_end < end ? terminal->repaint_end : end;
    } else {
        watched[0] = (struct pollfd){terminal->has_input_ended ? -1 : STDIN_FILENO, POLLIN};
        watched[1] = (struct pollfd){-1};
    }
    if (end == UINT64_MAX)
        return -1;
    uint64_t now = clock_now();
    return end > now ? (int)(end - now) : 0;
}

void prompt_handle(struct prompt *prompt, const struct pollfd watched[TERMINAL_POLL_COUNT]) {
    if (prompt->phase == PROMPT_IDLE) {
        terminal_handle(prompt->terminal, watched);
    } else if (watched[0].revents) {
        take_input(prompt);
        terminal_send_typed(prompt->terminal);
    }
    advance(prompt);
    announce(prompt);
}

/* Pages have other bounds at another size, so a long question starts again. */
void prompt_note_resize(struct prompt *prompt) {
    prompt->first_row = 0;
    draw(prompt);
}

void prompt_note_sharing(struct prompt *prompt) {
    prompt->can_ask = false;
    if (prompt->phase == PROMPT_ASKING)
        begin_pause(prompt, SURPRISE_PAUSE_MS,
                    "another command of the sandbox uses this terminal, so it takes no more answers", "");
}

void prompt_close(struct prompt *prompt) {
    if (prompt->phase == PROMPT_ASKING)
        begin_pause(prompt, SURPRISE_PAUSE_MS, "the command has ended, so its question is closed", "");
    questions_free(&prompt->questions);
    for (uint64_t end = clock_now() + LONGEST_PAUSE_MS; prompt->phase != PROMPT_IDLE && clock_now() < end;) {
        struct pollfd watched[TERMINAL_POLL_COUNT];
        poll(watched, TERMINAL_POLL_COUNT, prompt_prepare(prompt, watched));
        prompt_handle(prompt, watched);
    }
    prompt_withdraw(prompt);
    buffer_free(&prompt->mark);
    buffer_free(&prompt->early);
}
