/* Reads the body of a call to a model for the most that it can cost. It assumes that the client cheats, so it
 * refuses whatever a server could read in another way. */
#pragma once

#include "base/error.h"
#include "proxy/worker/meter/tally.h"

/* The members that decide the cost, and that a budget may change. */
enum member_kind {
    MEMBER_CAP, /* the one that every server of the API obeys */
    MEMBER_NEWER_CAP,
    MEMBER_OTHER_CAP,
    MEMBER_LAST_CAP,
    MEMBER_CAP_PARENT,
    MEMBER_THINKING,
    MEMBER_STREAM_OPTIONS,
    MEMBER_INCLUDE_USAGE,
    MEMBER_COUNT,
};

struct member {
    uint64_t start; /* 0 if the request does not have it */
    uint64_t end;   /* of a scalar, or of an opening brace */
    enum json_token_kind kind;
    uint64_t number; /* 0 for null, and for one that means "no limit" */
};

struct call_request {
    struct call_bounds bounds;
    struct tiers tiers;
    char model[MODEL_NAME_LIMIT + 1];
    char previous[CALL_ID_SIZE]; /* the reply that it continues, whose tokens `bounds` leaves out */
    char stream[CALL_ID_SIZE];
    bool is_streamed;
    struct member members[MEMBER_COUNT];
};

/* `request` must be zeroed. The error says why the call cannot be metered. */
bool call_request_read(struct call_request *request, const struct model_endpoint *endpoint,
                       const struct fields *fields, struct slice body, struct error *error);
