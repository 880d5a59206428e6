/* Servers replace a refresh token as it is used. The newest is in STATE/refresh-tokens/DIGEST, as {"version":
 * 1, "refresh_token": TOKEN}. DIGEST is of the endpoint, the client and the token that the operator gave, so
 * a new one from the operator starts afresh. */
#pragma once

#include "proxy/keeper/secrets/fetch/backend.h"

struct refresh_token {
    struct buffer text;
    char *path;
    int lock;
    int draft;
};

/* Waits for any other proxy that is using it, and reserves the room for its successor. */
bool refresh_token_open(struct refresh_token *token, struct fetch *fetch);
/* `successor` must be UTF-8, as every string that jansson has read is. */
bool refresh_token_store(struct refresh_token *token, struct slice successor, struct error *error);
void refresh_token_close(struct refresh_token *token);
