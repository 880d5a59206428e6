#include "conf/presets/mirrors/npmrc.h"
#include "tests/unit/support.h"

Test(npmrc, a_value_comes_without_spaces_quotes_or_comment) {
    static const struct {
        const char *text;
        const char *value;
    } cases[] = {
        {"key=value", "value"},
        {"\r\n  key\t= value \r\nother=x", "value"},
        {"key=dG9rZW4==", "dG9rZW4=="},
        {"key=value ; why", "value"},
        {"key=value # why", "value"},
        {"key=\"a;b#c\" ; why", "a;b#c"},
        {"'key'='a\"b'", "a\"b"},
        {"key=first\nkey=last\n", "last"},
        {"; key=value\n#key=value", ""},
        {"keys=value\na-key=value\nKEY=value\nkey\n=key", ""},
        {"", ""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_slice(npmrc_get(slice_of(cases[i].text), SLICE("key")), cases[i].value);
}

Test(npmrc, settings_come_in_order) {
    struct slice text =
        SLICE("@acme:registry=https://npm.test/\n\n[section]\n//npm.test/:_authToken=${TOKEN}\n");
    struct slice key;
    struct slice value;
    cr_assert(npmrc_next(&text, &key, &value));
    assert_slice(key, "@acme:registry");
    assert_slice(value, "https://npm.test/");
    cr_assert(npmrc_next(&text, &key, &value));
    assert_slice(key, "//npm.test/:_authToken");
    assert_slice(value, "${TOKEN}");
    cr_assert_not(npmrc_next(&text, &key, &value));
}

static bool is_part_of_one_line(struct slice text) {
    return text.length && !slice_has(text, '\n') && !slice_has(text, '\r');
}

Test(npmrc, no_setting_spans_lines) {
    static const char alphabet[] = "kkkv==\"';# \r\n";
    uint64_t seed = 18;
    size_t settings = 0;
    for (int round = 0; round < 10000; round++) {
        size_t length = 1 + random_below(&seed, 30);
        AUTO_FREE char *bytes = memory_new(length);
        for (size_t i = 0; i < length; i++)
            bytes[i] = random_choice(&seed, alphabet);
        for (struct slice text = {bytes, length}, key, value; npmrc_next(&text, &key, &value); settings++)
            if (!is_part_of_one_line(key) || !is_part_of_one_line(value))
                cr_assert_fail("round %d", round);
    }
    cr_assert_gt(settings, 1000);
}
