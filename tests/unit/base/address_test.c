#include "base/address_class.h"
#include "tests/unit/support.h"

static struct address parsed(const char *text) {
    struct address address;
    cr_assert(address_parse(slice_of(text), &address), "%s", text);
    return address;
}

static void assert_class(enum address_class expected, const char *list) {
    for (struct slice rest = slice_of(list); rest.length;) {
        char text[64];
        slice_to_string(slice_take_until(&rest, ' '), text, sizeof text);
        struct address address = parsed(text);
        cr_assert_eq(address_classify(&address), expected, "%s", text);
    }
}

Test(address, metadata_in_any_wrapping) {
    assert_class(ADDRESS_METADATA,
                 "169.254.169.254 169.254.170.2 169.254.170.23 168.63.129.16 100.100.100.200 "
                 "192.0.0.192 fd00:ec2::254 fd00:ec2::23 fd20:ce::254 fd00:c1::a9fe:a9fe "
                 "::ffff:169.254.169.254 ::169.254.169.254 64:ff9b::a9fe:a9fe 2002:a9fe:a9fe::1");
}

Test(address, non_public_ranges_to_their_edges) {
    assert_class(ADDRESS_NON_PUBLIC,
                 "0.0.0.0 10.255.255.255 100.64.0.0 100.127.255.255 127.9.9.9 169.254.0.1 "
                 "172.16.0.0 172.31.255.255 192.0.2.1 192.168.0.1 198.19.255.255 224.0.0.1 "
                 "255.255.255.255 :: ::1 100::1 2001::1 2001:db8::1 3fff::1 5f00::1 fc00::1 fe80::1 "
                 "ff02::1 64:ff9b:1::1 64:ff9b::10.0.0.1 2002:c0a8:1:: ::ffff:0:8.8.8.8");
    assert_class(ADDRESS_PUBLIC,
                 "1.0.0.0 9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 172.15.255.255 172.32.0.0 "
                 "198.20.0.0 223.255.255.255 2001:200::1 2600::1 64:ff9b::11.0.0.1 2002:b00:1::");
}

Test(address, ranges) {
    struct range range;
    struct address inside = parsed("10.127.0.1");
    struct address outside = parsed("10.128.0.1");
    cr_assert_null(range_parse(SLICE("10.0.0.0/9"), &range));
    cr_assert(range_contains(&range, &inside) && !range_contains(&range, &outside));
    cr_assert_str_eq(range_format(&range).text, "10.0.0.0/9");
    cr_assert_null(range_parse(SLICE("::/0"), &range));
    cr_assert(!range_contains(&range, &inside));
    static const char *const wrong[] = {"10.0.0.1/8", "10.0.0.0/33", "10.0.0.0/", "10.0/8",
                                        "::/129",     "name",        ""};
    for (size_t i = 0; i < COUNT_OF(wrong); i++)
        cr_assert_not_null(range_parse(slice_of(wrong[i]), &range), "%s", wrong[i]);
}
