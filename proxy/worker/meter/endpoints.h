/* What a request to a model API is for, as far as its head tells. */
#pragma once

#include "conf/model/spend.h"
#include "proxy/common/http/message.h"
#include "proxy/common/model_call.h"

/* The forms of request and reply. */
enum model_api {
    API_CHAT, /* OpenAI's, and its embeddings */
    API_RESPONSES,
    API_MESSAGES, /* Anthropic's */
    API_GEMINI,
    API_CONVERSE,
    API_INVOKE, /* Bedrock's, around a model's own form */
    API_COUNT,
};

enum endpoint_kind {
    ENDPOINT_UNKNOWN,
    ENDPOINT_FREE,
    ENDPOINT_CALL,
    ENDPOINT_EMBEDDING, /* a call with no output */
    ENDPOINT_UNCAPPED,  /* a call that takes no cap on its output */
    ENDPOINT_SOCKET,    /* a WebSocket on which each message is a call */
};

struct model_endpoint {
    enum endpoint_kind kind;
    enum model_api api;
    enum meter vendor; /* whose own host this is; METER_UNSET for a gateway or a compatible server */
    const char *doubt; /* why no budget could hold this request, or NULL */
    char model[MODEL_NAME_LIMIT + 1]; /* if the path names it */
    bool refuses_cap;
};

struct model_endpoint endpoint_find(enum meter meter, const struct message *request, const struct url *url);
/* Whether the request may be a call to a model, at a host that has no meter. */
bool endpoint_looks_billed(const struct message *request, const struct url *url);
