/* A push is judged alike however it arrives; one that passes changes only allowed refs, as git reads it; and
 * a refusal is in whole lines. */
#include "tests/fuzz/inspecting.h"

#include <stdlib.h>

/* False at a flush. */
static bool take_line(struct slice *text, struct slice *line) {
    char digits[5];
    assert(text->length >= 4 && slice_to_string(slice_first(*text, 4), digits, sizeof digits));
    char *end = NULL;
    size_t length = strtoul(digits, &end, 16);
    assert(!*end && length <= text->length && (!length || length > 4));
    *line = length ? slice_skip(slice_first(*text, length), 4) : SLICE("");
    *text = slice_skip(*text, length ? length : 4);
    return length > 0;
}

static bool starts_with(struct slice text, struct slice start) {
    return slice_equals(slice_first(text, start.length), start);
}

static void check_allowed(struct slice body) {
    for (struct slice line; take_line(&body, &line);) {
        if (starts_with(line, SLICE("shallow ")))
            continue;
        struct slice command = slice_take_until(&line, 0);
        slice_take_until(&command, ' ');
        struct slice new = slice_take_until(&command, ' ');
        bool deletes = !slice_take_word(&new, "0").length;
        assert(starts_with(command, deletes ? SLICE("refs/heads/agent/tmp/") : SLICE("refs/heads/agent/")));
        assert(!fuzz_contains(command, SLICE("..")) && !fuzz_contains(line, SLICE("push-options")));
    }
}

void fuzz(struct slice input) {
    struct slice target = SLICE("/site.git/git-receive-pack");
    uint64_t seed = fuzz_seed(input);
    AUTO_BUFFER struct buffer answer = {0};
    AUTO_BUFFER struct buffer split_answer = {0};
    enum reason reason = inspecting_judge(BODY_GIT, target, input, NULL, &answer);
    assert(reason == inspecting_judge(BODY_GIT, target, input, &seed, &split_answer));
    struct slice rest = buffer_slice(&answer);
    assert(slice_equals(rest, buffer_slice(&split_answer)));
    if (!reason)
        check_allowed(input);
    for (struct slice line; rest.length;)
        assert(take_line(&rest, &line) == (rest.length > 0));
}
