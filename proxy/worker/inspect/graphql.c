/* Finds the mutations in a GraphQL request. Every operation of the document counts, whichever one is to run.
 */
#include "base/memory.h"
#include "proxy/worker/inspect/inspection.h"

#include <string.h>

enum {
    DEPTH_LIMIT = 128
};

struct reader {
    struct inspection *inspection;
    struct slice rest;
    char closers[DEPTH_LIMIT];
    size_t depth;
};

/* Servers differ on whether these end a line, and so a comment. */
static bool has_doubtful_character(struct slice text) {
    for (; text.length; text = slice_skip(text, 1)) {
        struct slice here = text;
        if (slice_take_prefix_any_case(&here, SLICE("\r\n")) || text.data[0] == '\n' || text.data[0] == '\t')
            continue;
        if (ascii_is_control(text.data[0]) || slice_take_prefix_any_case(&here, SLICE("\u2028")) ||
            slice_take_prefix_any_case(&here, SLICE("\u2029")) ||
            slice_take_prefix_any_case(&here, SLICE("\xc2\x85")))
            return true;
    }
    return false;
}

/* The length of the string at the start of the text, or 0. Servers differ on escapes of quotes in a block. */
static size_t measure_string(struct slice text) {
    struct slice inside = text;
    if (slice_take_prefix_any_case(&inside, SLICE("\"\"\""))) {
        const char *end = memmem(inside.data, inside.length, "\"\"\"", 3);
        size_t length = end ? (size_t)(end + 3 - text.data) : 0;
        return length && end[-1] != '\\' && (length == text.length || end[3] != '"') ? length : 0;
    }
    for (size_t i = 1; i < text.length && text.data[i] != '\n'; i++) {
        if (text.data[i] == '"')
            return i + 1;
        if (text.data[i] == '\\' && ++i < text.length &&
            (text.data[i] == '\n' || slice_equals(slice_first(slice_skip(text, i), 5), SLICE("u0022")) ||
             slice_equals_any_case(slice_first(slice_skip(text, i), 5), SLICE("u005c"))))
            return 0; /* some decode those before they look for the end */
    }
    return 0;
}

static bool is_name_character(char byte) {
    return ascii_is_alphanumeric(byte) || byte == '_';
}

static bool follow_brackets(struct reader *reader, char byte) {
    const char *opener = strchr("{([", byte);
    if (opener && reader->depth < DEPTH_LIMIT) {
        reader->closers[reader->depth++] = (char)(byte == '(' ? ')' : byte + 2);
        return true;
    }
    if (strchr("})]", byte))
        return reader->depth && reader->closers[--reader->depth] == byte;
    return strchr("!$&.:=@|+-", byte) != NULL;
}

/* A name, a string or one mark. It is empty at the end, and after a refusal. */
static struct slice take_token(struct reader *reader) {
    struct slice *rest = &reader->rest;
    while (rest->length && strchr(" \t\r\n,#", rest->data[0])) {
        if (rest->data[0] == '#')
            slice_take_until(rest, '\n');
        else
            *rest = slice_skip(*rest, 1);
    }
    if (!rest->length || reader->inspection->reason)
        return SLICE("");
    size_t length = 0;
    while (length < rest->length && is_name_character(rest->data[length]))
        length++;
    if (!length)
        length = rest->data[0] == '"' ? measure_string(*rest) : follow_brackets(reader, rest->data[0]);
    if (!length)
        inspection_doubt(reader->inspection,
                         "its GraphQL is malformed, nested over 128 deep, or has an unusual string");
    struct slice token = slice_first(*rest, length);
    *rest = slice_skip(*rest, length);
    /* Outside parentheses a name can be a field's, at any depth. */
    if (body_rules_withhold(reader->inspection->rules, token) && !memchr(reader->closers, ')', reader->depth))
        inspection_refuse(reader->inspection, REASON_WITHHELD_FIELD, token);
    return token;
}

static void check_mutation(struct inspection *inspection, struct slice name) {
    if (name.length && !slice_equals(name, SLICE("__typename")) &&
        !patterns_match_name(&inspection->rules->names, name))
        inspection_refuse(inspection, REASON_GRAPHQL_MUTATION, name);
}

/* A name is a field's unless a colon follows it or an @ precedes it. */
static void read_mutations(struct reader *reader) {
    struct slice pending = SLICE("");
    bool is_directive = false;
    for (struct slice token; reader->depth;) {
        bool is_at_root = reader->depth == 1;
        if (!(token = take_token(reader)).length)
            return;
        if (!is_at_root)
            continue;
        if (token.data[0] != ':')
            check_mutation(reader->inspection, pending);
        if (token.data[0] == '.')
            inspection_doubt(reader->inspection, "a mutation takes its fields from a fragment");
        pending = is_name_character(token.data[0]) && !is_directive ? token : SLICE("");
        is_directive = token.data[0] == '@';
    }
}

static bool allows_every_mutation(const struct body_rules *rules) {
    vector_each (pattern, &rules->names)
        if (strcmp(*pattern, "*") == 0)
            return true;
    return false;
}

static void read_definition(struct reader *reader, struct slice token) {
    if (token.data[0] == '"') /* its description */
        token = take_token(reader);
    bool is_mutation = slice_equals(token, SLICE("mutation"));
    if (!is_mutation && token.data[0] != '{' && !slice_equals(token, SLICE("query")) &&
        !slice_equals(token, SLICE("subscription")) && !slice_equals(token, SLICE("fragment")))
        inspection_doubt(reader->inspection, "its GraphQL has something that is no operation or fragment");
    while (token.length && !(token.data[0] == '{' && reader->depth == 1))
        token = take_token(reader);
    if (is_mutation && !allows_every_mutation(reader->inspection->rules))
        read_mutations(reader);
    while (reader->depth && take_token(reader).length)
        continue;
    if (reader->depth || !token.length)
        inspection_doubt(reader->inspection, "its GraphQL ends early");
}

static bool check_document(struct inspection *inspection, struct slice text) {
    struct reader reader = {inspection, text};
    if (has_doubtful_character(text))
        return inspection_doubt(
            inspection,
            "its GraphQL has a control character or an unusual line end; put such text in a variable");
    for (struct slice token; (token = take_token(&reader)).length;)
        read_definition(&reader, token);
    return !inspection->reason;
}

/* Any other key could name a stored operation, which we cannot see. */
static bool check_call(struct inspection *inspection, struct slice call) {
    AUTO_BUFFER struct buffer storage = {0};
    struct slice query = json_view_text(inspection_member(inspection, call, "query"), &storage);
    struct slice extensions = inspection_member(inspection, call, "extensions");
    size_t known = 1 + (extensions.length > 0) +
                   (inspection_member(inspection, call, "variables").length > 0) +
                   (inspection_member(inspection, call, "operationName").length > 0);
    size_t count = 0;
    for (struct json_cursor member = {call}; json_view_next_member(&member);)
        count++;
    if (!query.data || count != known || json_view_starts(extensions, '"') ||
        inspection_member(inspection, extensions, "persistedQuery").length)
        return inspection_doubt(inspection, "it has no readable `query`, or may name a stored one");
    return check_document(inspection, query);
}

static bool check_url(struct inspection *inspection) {
    struct slice rest = inspection->url->query;
    for (struct query_item item; query_next(&rest, &item);) {
        if (item.whole.data[0] == ';' ||
            !(slice_equals(item.name, SLICE("query")) || slice_equals(item.name, SLICE("variables")) ||
              slice_equals(item.name, SLICE("operationName")) || item.whole.length == 1))
            return inspection_doubt(inspection,
                                    "its URL has a parameter besides query, variables and operationName");
        if (!slice_equals(item.name, SLICE("query")))
            continue;
        AUTO_FREE char *text = memory_format("%.*s", SLICE_ARGS(item.value));
        if (!check_document(inspection, (struct slice){text, query_decode(text, item.value.length)}))
            return false;
    }
    return true;
}

void inspect_graphql(struct inspection *inspection, struct slice body) {
    if (check_url(inspection) && body.length)
        inspection_read_calls(inspection, body, check_call);
}
