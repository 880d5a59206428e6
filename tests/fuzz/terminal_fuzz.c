/* As a program's output: the modes that are followed do not depend on how it was cut into pieces, and what
 * puts them back after a question leads to the same modes. As keys: the answer's line is printable ASCII. */
#include "netpolicy/sandbox/answer_line.h"
#include "netpolicy/sandbox/terminal_modes.h"
#include "tests/fuzz/fuzz.h"

static void assert_same(const struct chosen_modes *a, const struct chosen_modes *b) {
    assert(a->is_on_alternate_screen == b->is_on_alternate_screen);
    assert(a->has_application_keypad == b->has_application_keypad);
    assert(a->flipped == b->flipped && a->mouse == b->mouse && a->other_keys == b->other_keys);
    assert(strcmp(a->rows, b->rows) == 0 && strcmp(a->columns, b->columns) == 0);
}

static void check_output(struct slice input) {
    AUTO_BUFFER struct buffer aside = {0};
    AUTO_BUFFER struct buffer back = {0};
    struct terminal_modes whole = {0};
    struct terminal_modes screen = {0};
    uint64_t seed = fuzz_seed(input);
    terminal_modes_follow(&whole, input);
    for (struct slice rest = input; rest.length;)
        terminal_modes_follow(&screen, fuzz_take_piece(&seed, &rest));
    assert_same(&whole.chosen, &screen.chosen);
    assert(whole.place == screen.place);
    assert(slice_equals(buffer_slice(&whole.colours), buffer_slice(&screen.colours)));

    terminal_modes_set_aside(&whole, &aside);
    terminal_modes_follow(&screen, buffer_slice(&aside));
    assert(terminal_modes_are_at_rest(&screen) && screen.chosen.is_on_alternate_screen);
    assert(!screen.chosen.flipped && !screen.chosen.mouse && !screen.chosen.other_keys &&
           !screen.chosen.rows[0]);

    terminal_modes_put_back(&whole, &back);
    terminal_modes_follow(&screen, buffer_slice(&back));
    assert_same(&whole.chosen, &screen.chosen);
    terminal_modes_free(&whole);
    terminal_modes_free(&screen);
}

static void check_keys(struct slice input) {
    struct answer_line line = {0};
    for (size_t i = 0; i < input.length; i++)
        answer_line_take(&line, input.data[i], 0);
    assert(line.length <= ANSWER_LINE_LIMIT);
    for (size_t i = 0; i < line.length; i++)
        assert(line.text[i] >= ' ' && line.text[i] <= '~');
}

void fuzz(struct slice input) {
    if (input.length)
        check_output(input);
    check_keys(input);
}
