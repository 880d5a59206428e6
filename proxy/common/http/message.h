/* The head of a request or a reply, in no particular version of HTTP. Codecs take out whatever belongs to
 * one connection (framing, Host, hop-by-hop fields) and put back their own. */
#pragma once

#include "base/memory.h"
#include "base/slice.h"

enum {
    HEAD_SIZE_LIMIT = 64 * 1024,
    FIELD_COUNT_LIMIT = 256,
    FIELD_ADDED_LIMIT = 16, /* the proxy may add this many to a request that is at the limit */
};

enum field_kind {
    FIELD_OTHER,

    /* Consumed by codecs; never in a message. */
    FIELD_HOST,
    FIELD_CONTENT_LENGTH,
    FIELD_TRANSFER_ENCODING,
    FIELD_CONNECTION,
    FIELD_KEEP_ALIVE,
    FIELD_TE,
    FIELD_UPGRADE,
    FIELD_HOP_BY_HOP,

    /* Meant for this proxy; never sent on. */
    FIELD_FORWARD_TO,
    FIELD_PROXY_AUTHORIZATION,
    FIELD_REROUTING, /* some servers would take the host or path from it, not from what we judged */

    FIELD_CREDENTIAL,
    FIELD_METHOD_OVERRIDE,
    FIELD_ACCEPT_ENCODING,
    FIELD_CONTENT_ENCODING,
    FIELD_SET_COOKIE,
    FIELD_PROXY_STATUS,
    FIELD_EXPECT,
    FIELD_ORIGIN,
    FIELD_FROM_BROWSER,
    FIELD_CONTENT_TYPE,
    FIELD_LOCATION,
    FIELD_MESSAGE_ENCODINGS, /* the compressions that a gRPC client accepts */
    FIELD_WEBSOCKET_EXTENSIONS,
    FIELD_RANGE,
    FIELD_RANGE_CHECKSUM, /* Azure gives one only for small ranges, and masking widens a range */
    FIELD_CONTENT_RANGE,
};

struct field {
    struct slice name;
    struct slice value;
    enum field_kind kind;
};

struct fields {
    struct field *items;
    size_t count;
};

enum upgrade {
    UPGRADE_NONE, /* also for an offer that a server is free to pass over, such as h2c */
    UPGRADE_WEBSOCKET,
    UPGRADE_OTHER,
};

struct message {
    struct slice method;    /* requests */
    struct slice target;    /* as sent: a path, a URL, or for CONNECT an authority */
    struct slice authority; /* Host; may be empty */
    unsigned status;        /* replies */
    struct slice phrase;
    struct fields fields;
    bool has_body;
    bool has_length; /* a reply to HEAD has a length and no body */
    uint64_t length;
    bool is_http2;
    bool takes_trailers; /* requests: "TE: trailers", without which gRPC servers refuse */
    enum upgrade upgrade;
    bool opens_tunnel; /* replies: after this head, both sides send bytes that are not HTTP */
};

enum field_kind field_classify(struct slice name);
/* In any letter case, and with "_" as "-", since CGI-style servers cannot tell those apart. */
bool field_names_match(struct slice a, struct slice b);
/* The next field of this kind after `previous`, or the first if that is NULL. */
const struct field *fields_find(const struct fields *fields, enum field_kind kind,
                                const struct field *previous);
const struct field *fields_find_named(const struct fields *fields, struct slice name,
                                      const struct field *previous);

/* Takes the next item of a comma-separated value, skipping empty ones. */
bool field_next_item(struct slice *value, struct slice *item);

/* Copies a request into `memory`, which has request_copy_size() bytes and a pointer's alignment. */
size_t request_copy_size(const struct message *request);
struct message request_copy(const struct message *request, void *memory);

/* Returns the usual reason phrase. A reply in HTTP/2 has none, and some scripts look for one in HTTP/1. */
struct slice status_phrase(unsigned status);

struct slice message_content_type(const struct message *message); /* the first Content-Type, or empty */
/* Whether the message has several Content-Type fields, or a Content_Type, which only some servers read as the
 * same. */
bool message_has_doubtful_type(const struct message *message);
bool message_is_final(const struct message *reply);
/* Whether the body is a series of messages with gRPC's five-byte prefix. */
bool message_is_grpc(const struct message *message);
