#include "conf/model/field.h"
#include "tests/unit/support.h"

#include <stdlib.h>

struct example {
    const char *text;
    const char *expected; /* the value, or a part of the error */
    const char *name;     /* NULL for KEY */
};

static void check(const struct example *examples, size_t count, enum field_outcome outcome) {
    for (const struct example *example = examples; example < examples + count; example++) {
        AUTO_BUFFER struct buffer value = {0};
        struct error error = {""};
        struct slice text = slice_of(example->text);
        AUTO_FREE char *exact = exact_copy(text);
        const char *name = example->name ? example->name : "KEY";
        cr_assert_eq(field_read((struct slice){exact, text.length}, name, &value, &error), outcome, "%s: %s",
                     example->text, error.text);
        if (outcome == FIELD_FOUND)
            assert_slice(buffer_slice(&value), example->expected);
        else
            cr_assert(strstr(error.text, example->expected) && !strstr(error.text, "s3") &&
                          !buffer_length(&value),
                      "%s: %s", example->text, error.text);
    }
}

Test(field, a_dotenv_value_is_read_as_people_write_it) {
    static const struct example examples[] = {
        {"KEY=s3", "s3"},
        {"\xef\xbb\xbfKEY=s3\r\nB=1\r\n", "s3"},
        {"A=1\rKEY=s3\rB=2", "s3"},
        {"  export\tKEY = s3 \t\n", "s3"},
        {"KEY=s3==  # it's $old", "s3=="},
        {"KEY=Bearer s3", "Bearer s3"},
        {"KEY=\"s3 #x\" # why", "s3 #x"},
        {"KEY='s3$a\\n\"#'", "s3$a\\n\"#"},
        {"KEY=\"s3\\\"\\\\\"", "s3\"\\"},
        {"KEY=\"s3\\nx\r\ny\"", "s3\nx\ny"},
        {"KEY=s3$", "s3$"},
        {"# KEY=old\n#KEY=old\nMY_KEY=a\nKEY_2=b\nkey=c\nKEY=s3\nexport KEY", "s3"},
        {"KEY=s3\nKEY='s3'", "s3"},
        {"KEY=\nKEY=s3", "s3"},
        {"A=${B}\nnonsense here\nC=\"open\nKEY=\"s3\"", "s3"},
        {"PEM=\"a\nKEY=inner\nb\"\nKEY=s3", "s3"},
        {"[default]\nKEY = s3", "s3"},
    };
    check(examples, COUNT_OF(examples), FIELD_FOUND);
}

Test(field, a_json_value_is_found_at_any_depth) {
    static const struct example examples[] = {
        {"\xef\xbb\xbf\r\n{\"KEY\": \"s\\u0033\"}\r\n", "s3"},
        {"{\"KEY\":\"s3\",\"KEY\":\"s3\",\"a\":{\"KEY\":\"x\"}}", "s3"},
        {"{\"tokens\":{\"id\":\"x\",\"access\":\"s3\"}}", "s3", "tokens.access"},
        {"{\"a.b\":\"s3\"}", "s3", "a.b"},
        {"{\"auths\":{\"ghcr\":1,\"ghcr.io\":{\"auth\":\"s3\"}}}", "s3", "auths.ghcr.io.auth"},
    };
    check(examples, COUNT_OF(examples), FIELD_FOUND);
}

Test(field, one_that_is_empty_is_absent) {
    static const struct example examples[] = {
        {"// why\n{\"KEY\":\"s3\"}", "text before the first brace"},
        {"", "no field 'KEY'"},
        {"KEY=", "no field"},
        {"KEY= # s3", "no field"},
        {"KEY=\"\"", "no field"},
        {"s3", "no field"},
        {"{\"KEY\":null}", "no field"},
        {"{\"a\":\"s3\"}", "a.b", "a.b"},
    };
    check(examples, COUNT_OF(examples), FIELD_ABSENT);
}

Test(field, what_is_ambiguous_is_named_and_never_quoted) {
    static const struct example examples[] = {
        {"A=1\r\n\r\nKEY=s3${A}", "KEY on line 3 has a $"},
        {"KEY=\"$s3\"", "has a $"},
        {"KEY=$(cat s3)", "has a $"},
        {"KEY=`s3`", "backquote"},
        {"KEY=s3#x", "has a #"},
        {"KEY=\"s3", "not closed"},
        {"KEY=\"s3\\", "not closed"},
        {"KEY='s3'x", "outside its quotes"},
        {"KEY=s3\\\nx", "backslash"},
        {"KEY=\"s3\\t\"", "backslash"},
        {"KEY=s3;", "semicolon"},
        {"KEY: s3", "has no ="},
        {"KEY=s3\n\nKEY=s3x", "lines 1 and 3"},
        {"KEY=s3\nKEY=", "lines 1 and 2"},
        {"{\"KEY\":\"s3\",}", "not valid JSON"},
        {"[\"s3\"]", "not a JSON object"},
        {"{\"KEY\":[\"s3\"]}", "not a string"},
        {"{\"KEY\":\"s3\",\"KEY\":\"s3x\"}", "twice"},
        {"{\"a.b\":\"s3\",\"a\":{\"b\":\"s3x\"}}", "twice", "a.b"},
    };
    check(examples, COUNT_OF(examples), FIELD_UNUSABLE);
}
