/* A URL that is accepted means the same once written out, and no spelling of a denied path is allowed. */
#include "conf/judging/judge.h"
#include "tests/fuzz/fuzz.h"

#include <arpa/inet.h>

static void check_round_trip(const struct url *url) {
    AUTO_BUFFER struct buffer text = {0};
    origin_append(&url->origin, &text);
    buffer_append(&text, url->path);
    buffer_append(&text, url->query);
    struct url again;
    if (buffer_length(&text) > URL_LIMIT)
        return;
    assert(!url_parse_any(buffer_slice(&text), &again) && origin_equals(&url->origin, &again.origin));
    assert(slice_equals(url->path, again.path) && slice_equals(url->query, again.query));
    for (size_t i = 0; i < buffer_length(&text); i++)
        assert(!ascii_is_control(text.memory[i]) && !strchr(" #", text.memory[i]));
}

static void check_query(struct slice query) {
    AUTO_BUFFER struct buffer joined = {0};
    struct slice rest = query;
    for (struct query_item item; query_next(&rest, &item);) {
        buffer_append(&joined, item.whole);
        assert(query_item_is(&item, SLICE("api_key")) || !slice_equals(item.name, SLICE("api_key")));
    }
    assert(slice_equals(buffer_slice(&joined), query));
}

/* Compares as a lenient server would route: decoded, in any letter case, and with empty segments dropped. */
static void check_allowed(const struct url *url) {
    assert(url->origin.scheme == SCHEME_HTTPS && url->origin.port == 443);
    assert(strcmp(url->origin.host.name, "a.test") == 0);
    AUTO_FREE char *text = fuzz_copy(url->path);
    struct slice rest = {text, percent_decode(text, url->path.length)};
    assert(slice_equals(slice_take_word(&rest, "/"), SLICE("open")));
    struct slice segment = slice_take_word(&rest, "/");
    assert(!slice_equals_any_case(segment, SLICE("keys")));
    for (; segment.length; segment = slice_take_word(&rest, "/"))
        assert(!slice_equals(segment, SLICE("..")));
}

void fuzz(struct slice input) {
    static struct policy *policy;
    if (!policy)
        policy =
            fuzz_load_policy(SLICE("{allow: [a.test/open], deny: [a.test/open/keys]}"), &(struct error){0});
    struct url url;
    if (url_parse_any(input, &url))
        return;
    fuzz_assert_canonical(&url.origin.host);
    assert(url.origin.port);
    /* A host that we parse as a name must not be an address to a resolver. */
    assert(url.origin.host.is_address || !inet_aton(url.origin.host.name, &(struct in_addr){0}));
    check_round_trip(&url);
    check_query(url.query);
    if (url.origin.scheme != SCHEME_TCP &&
        !judge_request(policy->main->matcher, SLICE("GET"), &url, NULL, 0).reason)
        check_allowed(&url);
}
