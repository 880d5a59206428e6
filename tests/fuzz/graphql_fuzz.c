/* A document is judged alike in a body and in a URL, and none that passes hides a forbidden mutation. The
 * input serves as a document, as a body and as a request's target. */
#include "proxy/common/json.h"
#include "tests/fuzz/inspecting.h"

/* What follows a string or a comment, by the specification's grammar. */
static struct slice skip_text(struct slice text) {
    if (text.data[0] == '#') {
        while (text.length && text.data[0] != '\n' && text.data[0] != '\r')
            text = slice_skip(text, 1);
        return text;
    }
    bool is_block = slice_take_prefix_any_case(&text, SLICE("\"\"\""));
    text = slice_skip(text, !is_block);
    while (!slice_take_prefix_any_case(&text, is_block ? SLICE("\"\"\"") : SLICE("\""))) {
        if (is_block && slice_take_prefix_any_case(&text, SLICE("\\\"\"\"")))
            continue;
        size_t size = !is_block && text.length && text.data[0] == '\\' ? 2 : 1;
        assert(size <= text.length);
        text = slice_skip(text, size);
    }
    return text;
}

/* Leaves the tokens outside all strings, comments and parentheses, and at most one brace deep. */
static void append_outline(struct slice text, struct buffer *outline) {
    int braces = 0;
    int parentheses = 0;
    while (text.length) {
        char byte = text.data[0];
        bool is_text = byte == '"' || byte == '#';
        text = is_text ? skip_text(text) : slice_skip(text, 1);
        braces += (byte == '{') - (byte == '}');
        parentheses += (byte == '(') - (byte == ')');
        if (parentheses || braces > 1 || (byte == '}' && braces) || is_text || byte == ')')
            buffer_append_format(outline, "%s", byte == '"' && !parentheses && braces == 1 ? " \" " : " ");
        else
            buffer_append_format(outline, ascii_is_alphanumeric(byte) || byte == '_' ? "%c" : " %c ", byte);
    }
    assert(!braces && !parentheses);
}

static void check_allowed(struct slice document) {
    AUTO_BUFFER struct buffer outline = {0};
    AUTO_BUFFER struct buffer words = {0};
    append_outline(document, &outline);
    struct slice rest = buffer_slice(&outline);
    buffer_append(&words, SLICE("} "));
    for (struct slice word; (word = slice_take_word(&rest, " \t\r\n,")).length;)
        buffer_append_format(&words, "%.*s ", SLICE_ARGS(word));
    assert(!fuzz_contains(buffer_slice(&words), SLICE("} mutation { erase }")));
    assert(!fuzz_contains(buffer_slice(&words), SLICE("} mutation { addComment erase }")));
    assert(!fuzz_contains(buffer_slice(&words), SLICE("} mutation { addComment : erase }")));
}

static enum reason judge_in_url(struct slice document, const char *ending) {
    AUTO_BUFFER struct buffer target = {0};
    buffer_append(&target, SLICE("/graphql?query="));
    buffer_append_percent_encoded(&target, document, "{}():\"");
    buffer_append(&target, slice_of(ending));
    return inspecting_judge(BODY_GRAPHQL, buffer_slice(&target), SLICE(""), NULL, NULL);
}

void fuzz(struct slice input) {
    inspecting_judge(BODY_GRAPHQL, SLICE("/graphql"), input, NULL, NULL);
    inspecting_judge(BODY_GRAPHQL, input, SLICE(""), NULL, NULL);
    enum reason reason = judge_in_url(input, "");
    if (!reason) {
        check_allowed(input);
        assert(judge_in_url(input, "%0Amutation{erase}"));
    }
    AUTO_JSON json_t *call = json_pack("{s:s%}", "query", input.data, input.length);
    if (!call || reason == REASON_MALFORMED) /* it is not UTF-8, or too long for a URL */
        return;
    AUTO_BUFFER struct buffer body = {0};
    json_append(&body, call);
    assert(reason == inspecting_judge(BODY_GRAPHQL, SLICE("/graphql"), buffer_slice(&body), NULL, NULL));
}
