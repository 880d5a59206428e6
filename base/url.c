#include "base/url.h"

enum {
    LABEL_LIMIT = 63,
    QUERY_NAME_LIMIT = 256,
};

void host_from_address(const struct address *address, struct host *host) {
    host->is_address = true;
    host->address = *address;
    host->length = (size_t)(stpcpy(host->name, address_format(address).text) - host->name);
}

bool host_equals(const struct host *a, const struct host *b) {
    return slice_equals(host_name(a), host_name(b));
}

bool host_is_below_localhost(const struct host *host) {
    return slice_ends_with(host_name(host), SLICE(".localhost")); /* RFC 6761, 6.3 */
}

bool host_is_local(const struct host *host) {
    return host->is_address ? address_is_loopback(&host->address) : strcmp(host->name, "localhost") == 0;
}

/* Resolvers read "127.1", "0x7f.1" and "2130706433" as addresses, so such text must not pass for a name. */
static bool looks_numeric(struct slice label) {
    bool is_hex = slice_take_prefix_any_case(&label, SLICE("0x"));
    for (size_t i = 0; i < label.length; i++)
        if (is_hex ? ascii_hex_value(label.data[i]) < 0 : !ascii_is_digit(label.data[i]))
            return false;
    return true;
}

static const char *parse_address(struct slice text, struct host *host, const char *problem) {
    struct address address;
    if (!address_parse(text, &address))
        return problem;
    host_from_address(&address, host);
    return NULL;
}

const char *host_parse(struct slice text, struct host *host) {
    if (slice_has(text, ':'))
        return parse_address(text, host, "the host is not a valid IPv6 address");
    if (text.length && text.data[text.length - 1] == '.')
        text.length--;
    if (!text.length)
        return "the host is empty";
    if (text.length > HOST_LIMIT)
        return "the host is longer than 253 characters";
    if (!slice_is_word(text, ".-_"))
        return "a host may have only letters, digits, dots, hyphens and underscores (use xn-- for others)";

    size_t label_start = 0;
    for (size_t i = 0; i <= text.length; i++) {
        if (i < text.length && text.data[i] != '.')
            continue;
        if (i == label_start || i - label_start > LABEL_LIMIT)
            return "the host has an empty label, or one longer than 63 characters";
        if (i < text.length)
            label_start = i + 1;
    }
    if (looks_numeric(slice_skip(text, label_start)))
        return parse_address(text, host, "a numeric host must be four decimal numbers, such as 192.0.2.1");

    for (size_t i = 0; i < text.length; i++)
        host->name[i] = ascii_lower(text.data[i]);
    host->name[text.length] = 0;
    host->length = text.length;
    host->is_address = false;
    return NULL;
}

const char *authority_parse(struct slice text, struct host *host, uint16_t *port) {
    if (slice_has(text, '@'))
        return "a URL may not have user information (user@)";
    struct slice name;
    bool has_port = false;
    if (slice_take_prefix(&text, SLICE("["))) {
        bool is_closed = slice_has(text, ']');
        name = slice_take_until(&text, ']');
        has_port = slice_take_prefix(&text, SLICE(":"));
        if (!is_closed || !slice_has(name, ':') || (text.length && !has_port))
            return "brackets must hold an IPv6 address";
    } else {
        has_port = slice_has(text, ':');
        name = slice_take_until(&text, ':');
    }
    *port = 0;
    if (has_port && !port_parse(text, port))
        return "the port is not a number from 1 to 65535";

    return host_parse(name, host);
}

static int escaped_byte(const char *text, size_t length, size_t at) {
    if (text[at] != '%' || length - at < 3)
        return -1;
    int high = ascii_hex_value(text[at + 1]);
    int low = ascii_hex_value(text[at + 2]);
    return high < 0 || low < 0 ? -1 : high * 16 + low;
}

const char *url_parse_target(struct slice text, struct url *url) {
    if (text.length > URL_LIMIT)
        return "the URL is longer than 16 KiB";
    size_t path_length = text.length;
    for (size_t i = 0; i < text.length; i++) {
        char byte = text.data[i];
        if (ascii_is_control(byte) || byte == ' ')
            return "the URL has a space or a control character";
        if (byte == '#')
            return "a URL may not have a fragment (#)";
        if (i < path_length && byte == '?')
            path_length = i;
        if (i < path_length && byte == '%' && escaped_byte(text.data, text.length, i) <= 0)
            return "the path has a % that is not followed by two hex digits, or has %00";
    }
    if (path_length && text.data[0] != '/')
        return "the path does not start with /";
    url->path = path_length ? slice_first(text, path_length) : SLICE("/");
    url->query = slice_skip(text, path_length);
    return NULL;
}

const char *url_parse(struct slice text, struct url *url) {
    struct origin *origin = &url->origin;
    if (slice_take_prefix_any_case(&text, SLICE("https://")))
        origin->scheme = SCHEME_HTTPS;
    else if (slice_take_prefix_any_case(&text, SLICE("http://")))
        origin->scheme = SCHEME_HTTP;
    else
        return "a URL must start with https:// or http://";

    size_t end = 0;
    while (end < text.length && text.data[end] != '/' && text.data[end] != '?' && text.data[end] != '#')
        end++;
    const char *problem = authority_parse(slice_first(text, end), &origin->host, &origin->port);
    if (problem)
        return problem;
    if (!origin->port)
        origin->port = scheme_default_port(origin->scheme);
    return url_parse_target(slice_skip(text, end), url);
}

const char *url_parse_any(struct slice text, struct url *url) {
    if (!slice_take_prefix_any_case(&text, SLICE("tcp://")))
        return url_parse(text, url);
    url->origin.scheme = SCHEME_TCP;
    url->path = url->query = SLICE("");
    const char *problem = authority_parse(slice_take_until(&text, '/'), &url->origin.host, &url->origin.port);
    return problem || (url->origin.port && !text.length) ? problem
                                                         : "tcp:// takes a host and a port, and no path";
}

uint16_t scheme_default_port(enum scheme scheme) {
    static const uint16_t ports[] = {[SCHEME_HTTP] = 80, [SCHEME_HTTPS] = 443, [SCHEME_TCP] = 0};
    return ports[scheme];
}

bool origin_equals(const struct origin *a, const struct origin *b) {
    return a->port == b->port && a->scheme == b->scheme && host_equals(&a->host, &b->host);
}

void origin_append_authority(const struct origin *origin, struct buffer *out) {
    if (origin->host.is_address && !address_is_v4(&origin->host.address))
        buffer_append_format(out, "[%s]", origin->host.name);
    else
        buffer_append(out, host_name(&origin->host));
    if (origin->port != scheme_default_port(origin->scheme)) {
        buffer_append_byte(out, ':');
        buffer_append_number(out, origin->port, 10);
    }
}

void origin_append(const struct origin *origin, struct buffer *out) {
    static const struct slice prefixes[] = {[SCHEME_HTTP] = SLICE_INIT("http://"),
                                            [SCHEME_HTTPS] = SLICE_INIT("https://"),
                                            [SCHEME_TCP] = SLICE_INIT("tcp://")};
    buffer_append(out, prefixes[origin->scheme]);
    origin_append_authority(origin, out);
}

size_t percent_decode(char *text, size_t length) {
    size_t written = 0;
    for (size_t i = 0; i < length; i++) {
        int byte = escaped_byte(text, length, i);
        text[written++] = (char)(byte < 0 ? text[i] : byte);
        i += byte < 0 ? 0 : 2;
    }
    return written;
}

size_t query_decode(char *text, size_t length) {
    for (size_t i = 0; i < length; i++)
        if (text[i] == '+')
            text[i] = ' ';
    return percent_decode(text, length);
}

bool query_next(struct slice *query, struct query_item *item) {
    if (!query->length)
        return false;
    size_t end = 1;
    while (end < query->length && query->data[end] != '&' && query->data[end] != ';')
        end++;
    item->whole = slice_first(*query, end);
    item->value = slice_skip(item->whole, 1);
    item->has_value = slice_has(item->value, '=');
    item->name = slice_take_until(&item->value, '=');
    *query = slice_skip(*query, end);
    return true;
}

/* PHP reads each of these characters in a parameter's name as "_". */
static char fold_query_name(char byte) {
    return (char)(byte == '.' || byte == ' ' || byte == '+' ? '_' : ascii_lower(byte));
}

static bool is_query_name(struct slice text, struct slice name) {
    if (text.length < name.length || (text.length > name.length && text.data[name.length] != '['))
        return false;
    for (size_t i = 0; i < name.length; i++)
        if (fold_query_name(text.data[i]) != fold_query_name(name.data[i]))
            return false;
    return true;
}

bool query_item_is(const struct query_item *item, struct slice name) {
    struct slice rest = item->name;
    while (slice_take_prefix(&rest, SLICE("+")) || slice_take_prefix(&rest, SLICE("%20")))
        continue;
    char text[QUERY_NAME_LIMIT];
    rest = slice_first(rest, sizeof text);
    if (rest.length < name.length)
        return false;
    memcpy(text, rest.data, rest.length);
    return is_query_name((struct slice){text, percent_decode(text, rest.length)}, name);
}
