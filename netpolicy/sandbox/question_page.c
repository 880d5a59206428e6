#include "netpolicy/sandbox/question_page.h"

/* These colours are not from the palette, which the program may have changed. */
#define COLOURS "\33[0m\33[38;2;255;255;255m\33[48;2;16;32;64m"
#define PROMPT "> "
#define QUOTE "  | "

enum {
    FOOTER_ROWS = 2,
    LEAST_COLUMNS = 20,
    LEAST_ROWS = FOOTER_ROWS + 2,
};

const char *const answer_words[ANSWER_COUNT] = {"once", "sandbox", "always", "no"};

struct rows {
    struct arena *arena;
    size_t width;
    string_vector texts;
};

/* Each row gets the margin, so a part of a request cannot pass for a row of ours. */
static void add_rows(struct rows *rows, const char *margin, const char *text) {
    size_t room = rows->width > strlen(margin) ? rows->width - strlen(margin) : 1;
    struct slice rest = slice_of(text);
    do {
        struct slice line = slice_take_until(&rest, '\n');
        do {
            struct slice row = slice_first(line, room);
            const char *space = line.length > room ? memrchr(row.data, ' ', row.length) : NULL;
            if (space && (size_t)(space - row.data) > room / 2)
                row.length = (size_t)(space + 1 - row.data);
            vector_push(rows->arena, &rows->texts,
                        arena_format(rows->arena, "%s%.*s", margin, SLICE_ARGS(row)));
            line = slice_skip(line, row.length);
        } while (line.length);
    } while (rest.length);
}

static void add_question(struct rows *rows, const struct question_page *page) {
    static const char *const meanings[ANSWER_COUNT] = {"allow it once", "allow it for this sandbox",
                                                       "allow it always", "refuse it"};
    const struct question *question = page->question;
    struct arena *arena = rows->arena;
    add_rows(rows, "",
             arena_format(arena, "netpolicy: a request of the sandbox waits for your answer%s\n\n",
                          page->others ? arena_format(arena, " (and %zu more)", page->others) : ""));
    add_rows(rows, QUOTE, question->text);
    if (question_offers(question, "always") && question->always[0]) {
        add_rows(rows, "", "\nTo allow it always means:");
        add_rows(rows, QUOTE, question->always);
    }
    add_rows(rows, "",
             arena_format(arena,
                          "\nFrom another terminal: credproxy approve %s\nHere, type one of these and Enter:",
                          question->id));
    for (size_t i = 0; i < ANSWER_COUNT; i++)
        if (question_offers(question, answer_words[i]))
            add_rows(rows, "  ",
                     arena_format(arena, "%c%s  %s", answer_words[i][0], page->code, meanings[i]));
}

/* It writes every cell, since a terminal may spare some when it erases. */
static void draw_row(size_t index, const char *text, struct winsize size, struct buffer *out) {
    buffer_append_format(out, "\33[%zuH\33#5%-*.*s", index + 1, size.ws_col, size.ws_col, text);
}

static void draw_rows(const struct rows *rows, size_t first, size_t count, struct winsize size,
                      struct buffer *out) {
    buffer_append(out, SLICE(COLOURS "\33[?7l"));
    for (size_t i = 0; i < count; i++)
        draw_row(i, first + i < rows->texts.count ? rows->texts.items[first + i] : "", size, out);
}

void question_page_draw_message(const char *message, struct winsize size, struct buffer *out) {
    AUTO_ARENA struct arena arena = {0};
    struct rows rows = {&arena, size.ws_col};
    add_rows(&rows, "", arena_format(&arena, "netpolicy: %s", message));
    draw_rows(&rows, 0, size.ws_row, size, out);
}

size_t question_page_draw(const struct question_page *page, struct winsize size, struct buffer *out) {
    AUTO_ARENA struct arena arena = {0};
    struct rows rows = {&arena, size.ws_col};
    if (size.ws_col < LEAST_COLUMNS || size.ws_row < LEAST_ROWS) {
        question_page_draw_message("enlarge the window to see a question", size, out);
        return 0;
    }
    add_question(&rows, page);
    size_t height = (size_t)size.ws_row - FOOTER_ROWS;
    size_t last_start = rows.texts.count > height ? rows.texts.count - height : 0;
    size_t first = page->first_row < last_start ? page->first_row : last_start;
    bool is_last = first == last_start;
    draw_rows(&rows, first, height, size, out);
    draw_row(height,
             !is_last       ? "-- Enter shows more --"
             : page->remark ? page->remark
                            : "Ctrl-C refuses all that waits, and interrupts the program.",
             size, out);
    size_t room = size.ws_col - sizeof PROMPT;
    struct slice typed = slice_skip(page->typed, page->typed.length > room ? page->typed.length - room : 0);
    draw_row(height + 1, arena_format(&arena, PROMPT "%.*s", SLICE_ARGS(typed)), size, out);
    /* A line of the proxy's log may come here at any time. These margins keep it from moving the question. */
    buffer_append_format(out, "\33[%zu;%zur\33[%zu;%zuH", height + 1, height + FOOTER_ROWS,
                         height + FOOTER_ROWS, sizeof PROMPT + typed.length);
    return is_last ? 0 : first + height;
}
