/* Finds the mutations in a GraphQL request. Every operation in the document is checked, and not only the one
 * that `operationName` selects. */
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

/* Looks for a control character or a Unicode line end. Servers differ on whether those end a comment, so the
 * text behind one could hide a mutation. */
static bool has_doubtful_character(struct slice text) {
    for (; text.length; text = slice_skip(text, 1)) {
        if (text.data[0] >= ' ' && text.data[0] <= '~')
            continue;
        struct slice here = text;
        if (slice_take_prefix(&here, SLICE("\r\n")) || text.data[0] == '\n' || text.data[0] == '\t')
            continue;
        if (ascii_is_control(text.data[0]) || slice_take_prefix(&here, SLICE("\u2028")) ||
            slice_take_prefix(&here, SLICE("\u2029")) || slice_take_prefix(&here, SLICE("\xc2\x85")))
            return true;
    }
    return false;
}

/* Returns the length of the string at the start of the text. It is 0 if the string has no end, or if servers
 * could differ on where it ends, as they do when a block string has an escaped or a fourth closing quote. */
static size_t measure_string(struct slice text) {
    struct slice inside = text;
    if (slice_take_prefix(&inside, SLICE("\"\"\""))) {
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
            return 0; /* some servers decode these escapes before they look for the closing quote */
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

/* Returns a name, a string or one punctuation mark. The token is empty at the end, and after a refusal. */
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
    /* Any name outside parentheses may select a field, so each is compared with the withheld fields. */
    if (body_rules_withhold(reader->inspection->rules, token) && !memchr(reader->closers, ')', reader->depth))
        inspection_refuse(reader->inspection, REASON_WITHHELD_FIELD, token);
    return token;
}

static void check_mutation(struct inspection *inspection, struct slice name) {
    if (!name.length || slice_equals(name, SLICE("__typename")))
        return;
    if (!patterns_match_name(&inspection->rules->names, name))
        inspection_refuse(inspection, REASON_GRAPHQL_MUTATION, name);
    else if (inspection_may_ask(inspection))
        actions_add(&inspection->actions,
                    inspection->asks_about_all ||
                        patterns_match_name_in_any_case(&inspection->rules->asked, name),
                    "run the mutation", name, "");
}

/* Checks the top-level fields of a mutation. A name there is a field, unless a colon follows it, which makes
 * it an alias, or an @ precedes it, which makes it a directive. */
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
    if (token.data[0] == '"') /* a definition may start with a description */
        token = take_token(reader);
    bool is_mutation = slice_equals(token, SLICE("mutation"));
    if (!is_mutation && token.data[0] != '{' && !slice_equals(token, SLICE("query")) &&
        !slice_equals(token, SLICE("subscription")) && !slice_equals(token, SLICE("fragment")))
        inspection_doubt(reader->inspection, "its GraphQL has something that is no operation or fragment");
    while (token.length && !(token.data[0] == '{' && reader->depth == 1))
        token = take_token(reader);
    if (is_mutation &&
        (inspection_may_ask(reader->inspection) || !allows_every_mutation(reader->inspection->rules)))
        read_mutations(reader);
    while (reader->depth && take_token(reader).length)
        continue;
    if (reader->depth || !token.length)
        inspection_doubt(reader->inspection, "its GraphQL ends early");
}

static bool check_document(struct inspection *inspection, struct slice text) {
    struct reader reader = {.inspection = inspection, .rest = text};
    if (has_doubtful_character(text))
        return inspection_doubt(
            inspection,
            "its GraphQL has a control character or an unusual line end; put such text in a variable");
    for (struct slice token; (token = take_token(&reader)).length;)
        read_definition(&reader, token);
    return !inspection->reason;
}

/* A call may have only the four standard keys. Another key could name an operation that is stored on the
 * server, whose text we cannot check. */
static bool check_call(struct inspection *inspection, struct slice call) {
    struct wanted_member members[] = {{"query"}, {"extensions"}, {"variables"}, {"operationName"}};
    size_t unknown = inspection_find_members(call, members, COUNT_OF(members));
    for (size_t i = 0; i < COUNT_OF(members); i++)
        unknown -= inspection_member(inspection, &members[i]).length > 0;
    AUTO_BUFFER struct buffer storage = {0};
    struct slice query = json_slice_text(inspection_member(inspection, &members[0]), &storage);
    struct slice extensions = inspection_member(inspection, &members[1]);
    struct wanted_member stored = {"persistedQuery"};
    inspection_find_members(extensions, &stored, 1);
    if (!query.data || unknown || json_slice_starts(extensions, '"') ||
        inspection_member(inspection, &stored).length)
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
