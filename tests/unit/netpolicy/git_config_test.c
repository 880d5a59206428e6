#include "netpolicy/git/config.h"
#include "tests/unit/support.h"

static git_config parse(struct arena *arena, struct slice text, bool *is_whole) {
    AUTO_FREE char *copy = exact_copy(text);
    git_config config = {0};
    *is_whole = git_config_parse(arena, (struct slice){copy, text.length}, &config);
    return config;
}

Test(git_config, reads_as_git_does) {
    static const char *const cases[][3] = {
        {"[Core]\r\n\tFsMonitor = a b  # c\r\n", "core.fsmonitor", "a b"},
        {"\xef\xbb\xbf[a]b=\" c;\"\\\n\\t\\\"", "a.b", " c;\t\""},
        {"[a \"x\\\"]\"] b = 1\n[a.y]\nb = 2", "a.*.b", "2"},
        {"[a]\n;b = 1\nb =\n", "a.b", ""},
    };
    AUTO_ARENA struct arena arena = {0};
    bool is_whole = false;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        git_config config = parse(&arena, slice_of(cases[i][0]), &is_whole);
        cr_assert(is_whole);
        cr_assert_str_eq(git_config_get(&config, cases[i][1]), cases[i][2]);
    }
    static const char *const damaged[] = {"b = 1",     "[a",         "[]",    "[a \"x\n\"]",
                                          "[a]b = \"", "[a]b = \\q", "[a]b c"};
    for (size_t i = 0; i < COUNT_OF(damaged); i++) {
        parse(&arena, slice_of(damaged[i]), &is_whole);
        cr_assert_not(is_whole, "%s", damaged[i]);
    }
}

static void assert_same_text(const char *a, const char *b) {
    cr_assert(!a == !b && slice_equals(slice_of(a), slice_of(b)), "'%s' became '%s'", a, b);
}

Test(git_config, what_is_written_reads_back_the_same) {
    static const struct slice pieces[] = {SLICE_INIT("\n[a]"), SLICE_INIT("\n[b \"c\\\\\"]"),
                                          SLICE_INIT("[d.E]"), SLICE_INIT("\nk="),
                                          SLICE_INIT("\nk="),  SLICE_INIT("k"),
                                          SLICE_INIT("\""),    SLICE_INIT("\\"),
                                          SLICE_INIT("\\n"),   SLICE_INIT("\\b"),
                                          SLICE_INIT("\r"),    SLICE_INIT("\n"),
                                          SLICE_INIT(" "),     SLICE_INIT("\t"),
                                          SLICE_INIT("#"),     SLICE_INIT("\0"),
                                          SLICE_INIT("\xff")};
    uint64_t seed = 1;
    size_t compared = 0;
    for (int round = 0; round < 20000; round++) {
        AUTO_ARENA struct arena arena = {0};
        AUTO_BUFFER struct buffer text = {0};
        buffer_append(&text, SLICE("[a]k="));
        for (size_t count = random_below(&seed, 16); count; count--)
            buffer_append(&text, random_choice(&seed, pieces));
        bool is_whole = false;
        git_config first = parse(&arena, buffer_slice(&text), &is_whole);
        buffer_clear(&text);
        git_config_write(&first, &text);
        git_config second = parse(&arena, buffer_slice(&text), &is_whole);
        cr_assert(is_whole && first.count == second.count, "%s", buffer_string(&text));
        for (size_t i = 0; i < first.count; i++, compared++) {
            assert_same_text(first.items[i].section, second.items[i].section);
            assert_same_text(first.items[i].subsection, second.items[i].subsection);
            assert_same_text(first.items[i].key, second.items[i].key);
            assert_same_text(first.items[i].value, second.items[i].value);
        }
    }
    cr_assert_gt(compared, 10000);
}
