/* A server may replace a refresh token each time it is used. The newest is in STATE/refresh-tokens/DIGEST, as
 * {"version": 1, "refresh_token": TOKEN}. DIGEST covers the endpoint, the client and the token that the
 * operator gave, so a new token from the operator gets a new file. */
#pragma once

#include "proxy/keeper/secrets/fetch/backend.h"

struct refresh_token {
    struct buffer text;
    char *path;
    int lock;
    int draft;
};

/* Locks the token against other proxies, and reads it into `text`. It also reserves disk space for the next
 * token, which would be lost if it could not be stored. */
bool refresh_token_open(struct refresh_token *token, struct fetch *fetch);
/* `successor` must be UTF-8, as every string that jansson has read is. */
bool refresh_token_store(struct refresh_token *token, struct slice successor, struct error *error);
void refresh_token_close(struct refresh_token *token);
