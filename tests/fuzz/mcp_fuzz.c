/* A request that passes calls only allowed tools, as a server that ignores the case of keys reads it. Our
 * reader and jansson agree on what is JSON. */
#include "proxy/common/json.h"
#include "tests/fuzz/inspecting.h"

#include <strings.h>

static json_t *member(json_t *object, const char *key) {
    json_t *found = NULL;
    for (void *item = json_object_iter(object); item; item = json_object_iter_next(object, item)) {
        if (strcasecmp(json_object_iter_key(item), key) != 0)
            continue;
        assert(!found);
        found = json_object_iter_value(item);
    }
    return found;
}

static void check_repository(const json_t *value) {
    for (size_t i = 0; i < json_array_size(value); i++)
        check_repository(json_array_get(value, i));
    if (!value || json_is_array(value))
        return;
    struct slice name = json_text(value);
    assert(slice_equals(slice_take_until(&name, '/'), SLICE("acme")));
    assert(!slice_has(name, '/') && !fuzz_contains(name, SLICE("..")));
}

static void check_call(json_t *call) {
    assert(json_is_object(call));
    if (!slice_equals_any_case(slice_trim(json_text(member(call, "method"))), SLICE("tools/call")))
        return;
    json_t *parameters = member(call, "params");
    struct slice name = json_text(member(parameters, "name"));
    if (slice_equals(name, SLICE("comment")))
        check_repository(member(member(parameters, "arguments"), "repo"));
    else
        assert(slice_equals(slice_first(name, 4), SLICE("get_")));
}

void fuzz(struct slice input) {
    uint64_t seed = fuzz_seed(input);
    json_error_t error;
    AUTO_JSON json_t *root = json_loadb(input.length ? input.data : "", input.length,
                                        JSON_DECODE_ANY | JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL, &error);
    bool is_json = json_slice_check(input, JSON_LONE_SURROGATES).length;
    if (root) /* jansson overlooks a NUL behind a number */
        assert(is_json || slice_has(input, 0));
    else if (is_json) /* only its own limits may stop it */
        assert(json_error_code(&error) == json_error_numeric_overflow ||
               json_error_code(&error) == json_error_stack_overflow || fuzz_contains(input, SLICE("\\u")));
    if (!input.length || inspecting_judge(BODY_MCP, SLICE("/mcp"), input, &seed, NULL))
        return;
    assert(is_json);
    for (size_t i = 0; i < json_array_size(root); i++)
        check_call(json_array_get(root, i));
    if (root && !json_is_array(root))
        check_call(root);
}
