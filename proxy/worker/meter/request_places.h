/* Where each API's requests say what bears on their cost. */
#pragma once

#include "proxy/worker/meter/request.h"

/* The first roles are the kinds of member. */
enum request_role {
    /* Like those, each of these must be there at most once, and in its usual spelling. */
    ROLE_MODEL = MEMBER_COUNT,
    ROLE_STREAM,
    ROLE_MESSAGE_TYPE,
    ROLE_STREAM_ID,
    ROLE_PREVIOUS,
    ROLE_TIER, /* + a kind */
    SINGLE_ROLE_COUNT = ROLE_TIER + TIER_KIND_COUNT,

    /* These can only raise the bound, so every spelling counts. */
    ROLE_COPIES = SINGLE_ROLE_COUNT,
    ROLE_EXTRA_OUTPUT,
    ROLE_REFUSED,
    ROLE_REFERENCE,
    ROLE_SERVER_TOOL,
    ROLE_TOOLS,
    ROLE_TOOL_TYPE,
    ROLE_LONG_CACHE,
    ROLE_DOCUMENT,
    ROLE_MEDIA_TYPE,
    ROLE_IMAGE,
    ROLE_IMAGE_DATA, /* at a place where the server is sure not to take it for text */
    ROLE_ITEM,
    ROLE_ITEM_TYPE,
    ROLE_ITEM_ID,
    ROLE_ITEM_CONTENT,
};

extern const struct place_table request_places[API_COUNT];
