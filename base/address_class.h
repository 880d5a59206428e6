/* Which addresses are public, and which belong to cloud metadata services. */
#pragma once

#include "base/address.h"

enum address_class {
    ADDRESS_PUBLIC,
    ADDRESS_NON_PUBLIC,
    ADDRESS_METADATA,
};

extern const struct range metadata_ranges[];
extern const size_t metadata_range_count;

/* The IPv4 address that a compatible, NAT64 or 6to4 address carries; any other address as it is. */
struct address address_unwrap(const struct address *address);
/* Judges the unwrapped address. */
enum address_class address_classify(const struct address *address);
