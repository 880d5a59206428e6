#include "base/url.h"
#include "tests/unit/support.h"

Test(url, equal_origins_get_one_spelling) {
    static const char *const cases[][2] = {
        {"HTTPS://Api.Example.COM.:443/", "https://api.example.com"},
        {"http://example.com:0080?q", "http://example.com"},
        {"https://my_host:8443", "https://my_host:8443"},
        {"https://[2001:DB8:0::1]:444/", "https://[2001:db8::1]:444"},
        {"https://[::ffff:10.0.0.1]/", "https://10.0.0.1"},
        {"https://10.0.0.1./", "https://10.0.0.1"},
        {"https://1e100.net/", "https://1e100.net"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct url url;
        AUTO_BUFFER struct buffer text = {0};
        cr_assert_null(url_parse(slice_of(cases[i][0]), &url), "%s", cases[i][0]);
        origin_append(&url.origin, &text);
        assert_slice(buffer_slice(&text), cases[i][1]);
        assert_slice(url.path, "/");
    }
}

Test(url, what_two_readers_could_disagree_on_is_refused) {
    static const char *const cases[] = {
        "example.com",
        "ftp://a",
        "https://",
        "https:///a",
        "https://a..b",
        "https://.a",
        "https://a..",
        "https://u@a",
        "https://a\\@b",
        "https://a\\b",
        "https://a:",
        "https://a:0",
        "https://a:65536",
        "https://a:1:2",
        "https://a:+1",
        "https://127.1",
        "https://0x7f.0.0.1",
        "https://2130706433",
        "https://010.0.0.1",
        "https://a.0x1",
        "https://[::1",
        "https://[a.b]",
        "https://[1.2.3.4]",
        "https://[::1]x",
        "https://[fe80::1%25lo]",
        "https://::1",
        "https://%61",
        "https://b\xc3\xbc.de",
        "https://a/b c",
        "https://a/\t",
        "https://a#b",
        "https://a/%",
        "https://a/%zz",
        "https://a/%00",
    };
    struct url url;
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        cr_assert_not_null(url_parse(slice_of(cases[i]), &url), "%s", cases[i]);
    cr_assert_not_null(url_parse(SLICE("https://a\0.b/"), &url));
}

Test(url, names_are_limited_as_in_dns) {
    char name[HOST_LIMIT + 1];
    struct host host;
    for (size_t i = 0; i < sizeof name; i++)
        name[i] = i % 64 == 63 ? '.' : 'a';
    cr_assert_null(host_parse((struct slice){name, HOST_LIMIT}, &host));
    cr_assert_not_null(host_parse((struct slice){name, HOST_LIMIT + 1}, &host));
    name[63] = 'a';
    cr_assert_not_null(host_parse((struct slice){name, 64}, &host));
}

Test(url, whatever_parses_reads_back_the_same) {
    static const char *const pieces[] = {"a", "B",  ".",   ":", "1", "/", "?", "[",
                                         "]", "::", "%41", "%", "@", "-", "0x"};
    uint64_t seed = 1;
    size_t accepted = 0;
    for (int round = 0; round < 50000; round++) {
        AUTO_BUFFER struct buffer text = {0};
        AUTO_BUFFER struct buffer again = {0};
        buffer_append(&text, SLICE("https://"));
        for (size_t count = random_below(&seed, 8); count > 0; count--)
            buffer_append(&text, slice_of(random_choice(&seed, pieces)));
        struct url url;
        struct url reread;
        if (url_parse(buffer_slice(&text), &url))
            continue;
        origin_append(&url.origin, &again);
        buffer_append(&again, url.path);
        buffer_append(&again, url.query);
        if (url_parse(buffer_slice(&again), &reread) || !host_equals(&url.origin.host, &reread.origin.host) ||
            url.origin.port != reread.origin.port || !slice_equals(url.path, reread.path))
            cr_assert_fail("%s", buffer_string(&text));
        accepted++;
    }
    cr_assert_gt(accepted, 1000);
}
