/* IP addresses, ranges and socket addresses. IPv4 is held in its IPv4-mapped form. */
#pragma once

#include "base/memory.h"
#include "base/slice.h"

#include <netinet/in.h>
#include <sys/socket.h>

struct address {
    uint8_t bytes[16];
};

struct range {
    struct address base;
    unsigned bits; /* of all 128 */
};

struct endpoint {
    struct address address;
    uint16_t port;
};

union socket_address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

struct address_text {
    char text[INET6_ADDRSTRLEN + 8];
};

enum {
    IPV4_OFFSET = 12
};

/* clang-format off */
#define ADDRESS_V4(a, b, c, d) {{[10] = 0xff, 0xff, a, b, c, d}}
#define RANGE_V4(a, b, c, d, bits) {ADDRESS_V4(a, b, c, d), 96 + (bits)}
#define RANGE_V6(bits, ...) {{{__VA_ARGS__}}, bits}
/* clang-format on */

static const struct address loopback_v4 = ADDRESS_V4(127, 0, 0, 1);
static const struct address loopback_v6 = {{[15] = 1}};

typedef VECTOR(uint16_t) port_vector;
bool port_is_listed(const port_vector *ports, uint16_t port);
bool port_parse(struct slice text, uint16_t *port); /* 1 to 65535 */

/* Only the dotted quad and the RFC 4291 forms. */
bool address_parse(struct slice text, struct address *address);
struct address address_from_v4(const void *four_bytes);
bool address_is_v4(const struct address *address);
bool address_equals(const struct address *a, const struct address *b);
bool address_is_loopback(const struct address *address);
bool address_is_unspecified(const struct address *address);
/* The 4 or 16 bytes that go on the wire. */
struct slice address_wire_bytes(const struct address *address);
struct address_text address_format(const struct address *address);

/* "10.0.0.0/8", or one address. Returns the problem, or NULL. */
const char *range_parse(struct slice text, struct range *range);
/* An IPv6 range, even ::/0, contains no IPv4 address. */
bool range_contains(const struct range *range, const struct address *address);
unsigned range_wire_bits(const struct range *range);
struct address_text range_format(const struct range *range);

socklen_t endpoint_to_socket(const struct endpoint *endpoint, union socket_address *socket_address);
struct endpoint endpoint_from_socket(const struct sockaddr *socket_address);
struct address_text endpoint_format(const struct endpoint *endpoint);

/* A TCP listener that does not block, for this one address; or -1, with errno set. */
int socket_listen(const struct endpoint *endpoint);
/* Whether closing the socket, also by the death of the process, sends a reset. */
void socket_reset_on_close(int descriptor, bool resets);
bool socket_enable(int descriptor, int level, int option);
