/* The one reader of hosts and URLs. The policy, DNS, TLS and the dialler all use what it yields, so they
 * cannot disagree about a name. Each function returns a static description of the problem, or NULL. */
#pragma once

#include "base/address.h"
#include "base/buffer.h"

enum {
    HOST_LIMIT = 253,
    URL_LIMIT = 16 * 1024,
};

/* What a URL may have besides letters and digits, where it is shown as one word of printable ASCII. */
#define URL_PUNCTUATION "/%.-_~:@!$&'()*+,;=?[]|{}^`<>\\\""

enum scheme {
    SCHEME_HTTP,
    SCHEME_HTTPS,
    SCHEME_TCP, /* bytes that are passed on unread */
};

struct host {
    size_t length;
    bool is_address;
    struct address address;
    char name[HOST_LIMIT + 1]; /* canonical: lower case, no trailing dot, no brackets */
};

struct origin {
    enum scheme scheme;
    uint16_t port;
    struct host host;
};

/* The slices point into the text that was read. */
struct url {
    struct origin origin;
    struct slice path;  /* starts with "/" */
    struct slice query; /* starts with "?", or is empty */
};

static inline struct slice host_name(const struct host *host) {
    return (struct slice){host->name, host->length};
}

/* A name, a dotted quad, or an IPv6 address without brackets. */
const char *host_parse(struct slice text, struct host *host);
void host_from_address(const struct address *address, struct host *host);
bool host_equals(const struct host *a, const struct host *b);
bool host_is_local(const struct host *host); /* localhost, or a loopback address */
bool host_is_below_localhost(const struct host *host);

/* "host", "host:port" or "[v6]:port". The port is 0 if there is none. */
const char *authority_parse(struct slice text, struct host *host, uint16_t *port);
const char *url_parse(struct slice text, struct url *url);
/* Also takes tcp://HOST:PORT, whose path is empty. */
const char *url_parse_any(struct slice text, struct url *url);
/* Reads "/path?query", and leaves the origin alone. */
const char *url_parse_target(struct slice text, struct url *url);

uint16_t scheme_default_port(enum scheme scheme); /* 0 if it has none */
bool origin_equals(const struct origin *a, const struct origin *b);
/* Both leave out a default port. */
void origin_append_authority(const struct origin *origin, struct buffer *out);
void origin_append(const struct origin *origin, struct buffer *out);

/* Decodes in place, leaves a stray "%" as it is, and returns the new length. */
size_t percent_decode(char *text, size_t length);
size_t query_decode(char *text, size_t length); /* the same, with "+" as a space */

struct query_item {
    struct slice whole; /* with the "?", "&" or ";" that leads it */
    struct slice name;
    struct slice value;
    bool has_value;
};

/* Takes the next item off a url's query. Some servers split at ";" too, so this does. */
bool query_next(struct slice *query, struct query_item *item);
/* Compares as lenient servers do: decoded, in any letter case, past leading spaces, with "." and " " as "_",
 * and with "name[...]" as "name". */
bool query_item_is(const struct query_item *item, struct slice name);
