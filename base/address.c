#include "base/address.h"

#include <arpa/inet.h>
#include <endian.h>
#include <stdio.h>

static const struct address any_v4 = ADDRESS_V4(0, 0, 0, 0);

bool address_parse(struct slice text, struct address *address) {
    char string[INET6_ADDRSTRLEN];
    *address = any_v4;
    return slice_to_string(text, string, sizeof string) &&
           (inet_pton(AF_INET, string, address->bytes + IPV4_OFFSET) == 1 ||
            inet_pton(AF_INET6, string, address->bytes) == 1);
}

struct address address_from_v4(const void *four_bytes) {
    struct address address = any_v4;
    memcpy(address.bytes + IPV4_OFFSET, four_bytes, 4);
    return address;
}

bool address_is_v4(const struct address *address) {
    return memcmp(address->bytes, any_v4.bytes, IPV4_OFFSET) == 0;
}

bool address_equals(const struct address *a, const struct address *b) {
    return memcmp(a->bytes, b->bytes, sizeof a->bytes) == 0;
}

bool address_is_loopback(const struct address *address) {
    return address_is_v4(address) ? address->bytes[IPV4_OFFSET] == 127
                                  : address_equals(address, &loopback_v6);
}

bool address_is_unspecified(const struct address *address) {
    return address_equals(address, &any_v4) || address_equals(address, &(struct address){{0}});
}

struct slice address_wire_bytes(const struct address *address) {
    struct slice all = {(const char *)address->bytes, sizeof address->bytes};
    return slice_skip(all, address_is_v4(address) ? IPV4_OFFSET : 0);
}

struct address_text address_format(const struct address *address) {
    struct address_text result;
    inet_ntop(address_is_v4(address) ? AF_INET : AF_INET6, address_wire_bytes(address).data, result.text,
              sizeof result.text);
    return result;
}

static struct address keep_leading_bits(struct address address, unsigned bits) {
    if (bits < 128) {
        address.bytes[bits / 8] &= (uint8_t)(0xff00 >> bits % 8);
        memset(address.bytes + bits / 8 + 1, 0, 15 - bits / 8);
    }
    return address;
}

const char *range_parse(struct slice text, struct range *range) {
    bool has_length = slice_has(text, '/');
    struct slice base = slice_take_until(&text, '/');
    if (!address_parse(base, &range->base))
        return "it is not an IP address or a range such as 10.0.0.0/8";
    uint64_t width = slice_has(base, ':') ? 128 : 32;
    uint64_t bits = width;
    if (has_length && !slice_to_number(text, width, &bits))
        return "the prefix length is out of range";
    range->bits = (unsigned)(128 - width + bits);
    struct address network = keep_leading_bits(range->base, range->bits);
    if (!address_equals(&network, &range->base))
        return "it has bits set beyond the prefix length; write the single address or the range's first";
    return NULL;
}

bool range_contains(const struct range *range, const struct address *address) {
    uint64_t base[2];
    uint64_t other[2];
    memcpy(base, range->base.bytes, sizeof base);
    memcpy(other, address->bytes, sizeof other);
    unsigned __int128 difference =
        (unsigned __int128)be64toh(base[0] ^ other[0]) << 64 | be64toh(base[1] ^ other[1]);
    return (!range->bits || !(difference >> (128 - range->bits))) &&
           address_is_v4(address) == address_is_v4(&range->base);
}

unsigned range_wire_bits(const struct range *range) {
    return range->bits - (address_is_v4(&range->base) ? 96 : 0);
}

struct address_text range_format(const struct range *range) {
    struct address_text result = address_format(&range->base);
    size_t length = strlen(result.text);
    if (range->bits < 128)
        snprintf(result.text + length, sizeof result.text - length, "/%u", range_wire_bits(range));
    return result;
}

socklen_t endpoint_to_socket(const struct endpoint *endpoint, union socket_address *socket_address) {
    if (address_is_v4(&endpoint->address)) {
        socket_address->v4 = (struct sockaddr_in){.sin_family = AF_INET, .sin_port = htons(endpoint->port)};
        memcpy(&socket_address->v4.sin_addr, endpoint->address.bytes + IPV4_OFFSET, 4);
        return sizeof socket_address->v4;
    }
    socket_address->v6 = (struct sockaddr_in6){.sin6_family = AF_INET6, .sin6_port = htons(endpoint->port)};
    memcpy(&socket_address->v6.sin6_addr, endpoint->address.bytes, 16);
    return sizeof socket_address->v6;
}

struct endpoint endpoint_from_socket(const struct sockaddr *socket_address) {
    if (socket_address->sa_family == AF_INET) {
        const struct sockaddr_in *v4 = (const void *)socket_address;
        return (struct endpoint){address_from_v4(&v4->sin_addr), ntohs(v4->sin_port)};
    }
    const struct sockaddr_in6 *v6 = (const void *)socket_address;
    struct endpoint endpoint = {.port = ntohs(v6->sin6_port)};
    memcpy(endpoint.address.bytes, &v6->sin6_addr, 16);
    return endpoint;
}

struct address_text endpoint_format(const struct endpoint *endpoint) {
    struct address_text result;
    snprintf(result.text, sizeof result.text, address_is_v4(&endpoint->address) ? "%.45s:%u" : "[%.45s]:%u",
             address_format(&endpoint->address).text, endpoint->port);
    return result;
}

int socket_listen(const struct endpoint *endpoint) {
    union socket_address address;
    socklen_t length = endpoint_to_socket(endpoint, &address);
    AUTO_CLOSE int listener = socket(address.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    bool is_listening =
        listener >= 0 && socket_enable(listener, SOL_SOCKET, SO_REUSEADDR) &&
        (address.any.sa_family == AF_INET || socket_enable(listener, IPPROTO_IPV6, IPV6_V6ONLY)) &&
        bind(listener, &address.any, length) == 0 && listen(listener, SOMAXCONN) == 0;
    return is_listening ? descriptor_take(&listener) : -1;
}

void socket_reset_on_close(int descriptor, bool resets) {
    setsockopt(descriptor, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = resets}, sizeof(struct linger));
}

bool socket_enable(int descriptor, int level, int option) {
    return setsockopt(descriptor, level, option, &(int){1}, sizeof(int)) == 0;
}

bool port_is_listed(const port_vector *ports, uint16_t port) {
    vector_each (listed, ports)
        if (*listed == port)
            return true;
    return false;
}

bool port_parse(struct slice text, uint16_t *port) {
    uint64_t number = 0;
    bool is_port = slice_to_number(text, UINT16_MAX, &number) && number;
    *port = (uint16_t)number;
    return is_port;
}
