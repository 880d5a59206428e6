#include "base/address_class.h"

#include "base/memory.h"

const struct range metadata_ranges[] = {
    RANGE_V4(169, 254, 169, 254, 32),                         /* most clouds */
    RANGE_V4(169, 254, 170, 2, 32),                           /* AWS ECS */
    RANGE_V4(169, 254, 170, 23, 32),                          /* AWS EKS */
    RANGE_V4(168, 63, 129, 16, 32),                           /* Azure's wire server, a public address */
    RANGE_V4(100, 100, 100, 200, 32),                         /* Alibaba */
    RANGE_V4(192, 0, 0, 192, 32),                             /* Oracle */
    RANGE_V6(128, 0xfd, 0x00, 0x0e, 0xc2, [14] = 0x02, 0x54), /* AWS */
    RANGE_V6(128, 0xfd, 0x00, 0x0e, 0xc2, [15] = 0x23),       /* AWS EKS */
    RANGE_V6(128, 0xfd, 0x20, 0x00, 0xce, [14] = 0x02, 0x54), /* Google */
    RANGE_V6(128, 0xfd, 0x00, 0x00, 0xc1, [12] = 0xa9, 0xfe, 0xa9, 0xfe), /* Oracle */
};
const size_t metadata_range_count = COUNT_OF(metadata_ranges);

/* From IANA's special-purpose registries. */
static const struct range non_public_ranges[] = {
    RANGE_V4(0, 0, 0, 0, 8),
    RANGE_V4(10, 0, 0, 0, 8),
    RANGE_V4(100, 64, 0, 0, 10),
    RANGE_V4(127, 0, 0, 0, 8),
    RANGE_V4(169, 254, 0, 0, 16),
    RANGE_V4(172, 16, 0, 0, 12),
    RANGE_V4(192, 0, 0, 0, 24),
    RANGE_V4(192, 0, 2, 0, 24),
    RANGE_V4(192, 88, 99, 0, 24),
    RANGE_V4(192, 168, 0, 0, 16),
    RANGE_V4(198, 18, 0, 0, 15),
    RANGE_V4(198, 51, 100, 0, 24),
    RANGE_V4(203, 0, 113, 0, 24),
    RANGE_V4(224, 0, 0, 0, 3),
    RANGE_V6(23, 0x20, 0x01),
    RANGE_V6(20, 0x3f, 0xff),
    RANGE_V6(32, 0x20, 0x01, 0x0d, 0xb8),
};
static const struct range global_unicast = RANGE_V6(3, 0x20);

static const struct {
    struct range range;
    size_t offset;
} wrappers[] = {
    {RANGE_V6(96, 0), IPV4_OFFSET},                      /* compatible */
    {RANGE_V6(96, 0x00, 0x64, 0xff, 0x9b), IPV4_OFFSET}, /* NAT64 */
    {RANGE_V6(16, 0x20, 0x02), 2},                       /* 6to4 */
};

static bool is_in_any(const struct range *ranges, size_t count, const struct address *address) {
    for (size_t i = 0; i < count; i++)
        if (range_contains(&ranges[i], address))
            return true;
    return false;
}

struct address address_unwrap(const struct address *address) {
    if (address_is_v4(address) || address_is_loopback(address) || address_is_unspecified(address))
        return *address;
    for (size_t i = 0; i < COUNT_OF(wrappers); i++)
        if (range_contains(&wrappers[i].range, address))
            return address_from_v4(address->bytes + wrappers[i].offset);
    return *address;
}

enum address_class address_classify(const struct address *address) {
    struct address inner = address_unwrap(address);
    if (is_in_any(metadata_ranges, metadata_range_count, &inner))
        return ADDRESS_METADATA;
    if (is_in_any(non_public_ranges, COUNT_OF(non_public_ranges), &inner))
        return ADDRESS_NON_PUBLIC;
    return address_is_v4(&inner) || range_contains(&global_unicast, &inner) ? ADDRESS_PUBLIC
                                                                            : ADDRESS_NON_PUBLIC;
}
