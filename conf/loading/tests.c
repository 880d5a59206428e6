#include "conf/loading/tests.h"

#include "conf/loading/profile_names.h"
#include "conf/loading/values.h"

static const char *const verdicts[] = {"allow", "deny", "ask", NULL};

static bool read_request(struct loader *loader, const struct node *node, void *slot) {
    struct policy_test *test = slot;
    if (!expect_text(loader, node))
        return false;
    struct slice rest = slice_of(node->text);
    struct slice first = slice_take_word(&rest, " ");
    struct slice url = slice_trim(rest).length ? slice_trim(rest) : first;
    char *method = url.data == first.data ? arena_format(loader->arena, "GET")
                                          : arena_copy(loader->arena, first.data, first.length);
    ascii_make_upper(method, strlen(method));
    test->method = method;
    test->url =
        arena_format(loader->arena, "%s%.*s", strstr(node->text, "://") ? "" : "https://", SLICE_ARGS(url));
    const char *problem = method_is_valid(slice_of(method))
                              ? url_parse_any(slice_of(test->url), &(struct url){0})
                              : "a request is a method and a URL";
    return !problem || reject(loader, node, "%s", problem);
}

static bool read_expectation(struct loader *loader, const struct node *node, void *slot) {
    size_t index = 0;
    bool is_read = read_choice(loader, node, verdicts, &index);
    *(enum expectation *)slot = (enum expectation)index;
    return is_read;
}

static const struct key test_keys[] = {
    {"request", read_request, 0},
    {"expect", read_expectation, offsetof(struct policy_test, expects), ONE_OF(verdicts)},
    {"secret", read_text, offsetof(struct policy_test, secret)},
    {"profile", read_profile_name, offsetof(struct policy_test, profile)},
    {0},
};
const struct shape tests_shape = {SHAPE_LIST, .item = MAPPING_OF(test_keys)};

static bool read_test(struct loader *loader, const struct node *node, void *unused) {
    struct policy_test test = {.place = node->place};
    if (!read_mapping(loader, node, "a test", test_keys, &test))
        return false;
    if (!test.url || !mapping_find(node, "expect"))
        return reject(loader, node,
                      "a test needs `request: METHOD URL`, and `expect: allow` or `expect: deny`");
    if (test.secret && test.expects == EXPECT_DENY)
        return reject(loader, node, "`secret` goes only with `expect: allow` or `expect: ask`");
    vector_push(loader->arena, &loader->policy->tests, test);
    return true;
}

bool read_tests(struct loader *loader, const struct node *node, void *unused) {
    return read_each(loader, node, read_test, NULL);
}
