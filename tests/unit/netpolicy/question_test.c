#include "netpolicy/sandbox/answer_line.h"
#include "netpolicy/sandbox/question_page.h"
#include "tests/unit/support.h"

static size_t count_enters(struct answer_line *line, const char *keys, uint64_t now) {
    size_t count = 0;
    for (; *keys; keys++)
        count += answer_line_take(line, *keys, now) == KEYSTROKE_ENTER;
    return count;
}

Test(question, only_plain_keys_reach_the_answers_line) {
    static const char *const replies[] = {
        "\33[12;40R", "\33]lo123\r\33\\",      "\33]52;c;o123\r\a", "\33P1$ro123\r\33\\",
        "\33OP",      "\33[200~o123\r\33[201~"};
    for (size_t i = 0; i < COUNT_OF(replies); i++) {
        struct answer_line line = {0};
        cr_assert_eq(count_enters(&line, "n4", 0) + count_enters(&line, replies[i], 0), 0, "reply %zu", i);
        cr_assert_eq(count_enters(&line, "5x\1776\r", 0), 1, "reply %zu", i);
        cr_assert(slice_equals(answer_line_text(&line), SLICE("n456")), "reply %zu", i);
    }
}

Test(question, the_escape_key_does_not_swallow_a_later_key) {
    struct answer_line line = {0};
    count_enters(&line, "\33", 5000);
    count_enters(&line, "o", 5500);
    cr_assert(slice_equals(answer_line_text(&line), SLICE("o")));
}

static struct question *put(struct questions *questions, const char *id, const char *text) {
    return questions_put(questions, &(struct control_message){CONTROL_QUESTION,
                                                              {slice_of(id), slice_of(text), SLICE("once")}});
}

Test(question, its_text_stays_text_and_their_number_is_bounded) {
    struct questions questions = {0};
    cr_assert_null(put(&questions, "a; b", "text"));
    cr_assert_str_eq(put(&questions, "first", "a\33[2J\r\x9b\nb")->text, "a?[2J??\nb");
    cr_assert_eq(put(&questions, "first", "changed"), questions_oldest(&questions));
    for (size_t count = 1; count <= QUESTION_LIMIT; count++) {
        AUTO_FREE char *id = memory_format("%zu", count);
        cr_assert_eq(put(&questions, id, "text") != NULL, count < QUESTION_LIMIT);
    }
    questions_free(&questions);
}

Test(question, every_row_is_shown_before_the_code_at_any_size) {
    struct questions questions = {0};
    struct question_page page = {put(&questions, "id", "@0\n@1\n@2\n@3\n@4\n@5\n@6\n@7\n@8\n@9"), 0, "987"};
    for (unsigned short rows = 4; rows < 30; rows++) {
        AUTO_BUFFER struct buffer out = {0};
        do
            page.first_row =
                question_page_draw(&page, (struct winsize){rows, (unsigned short)(16 + rows)}, &out);
        while (page.first_row);
        const char *shown = buffer_string(&out);
        cr_assert(strstr(shown, "o987") && strstr(shown, "n987") && !strstr(shown, "a987"));
        for (char row[] = "| @0"; row[3] <= '9'; row[3]++)
            cr_assert(strstr(shown, row) && strstr(shown, row) < strstr(shown, "987"), "%s at %d", row, rows);
    }
    questions_free(&questions);
}
