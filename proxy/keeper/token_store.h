/* Tokens on disk: STATE/tokens/DIGEST holds {"version": 1, "created": SECONDS, "expires": SECONDS}. A token
 * with a "profile" has version 2, so that a release without profiles ignores it. Each token has its own file,
 * so commands and the proxy need no lock. */
#pragma once

#include "base/error.h"
#include "proxy/common/token.h"

#include <time.h>

struct stored_token {
    struct digest_text digest;
    time_t created;
    time_t expires;
    const char *profile; /* "" for the top level */
};

typedef VECTOR(struct stored_token) token_vector;

bool token_store_add(const char *state, const struct stored_token *token, struct error *error);
bool token_store_remove(const char *state, const struct digest_text *digest, struct error *error);
/* Whether the token's file is there and may be read. This needs no free descriptor. */
bool token_store_has(const char *state, const struct digest_text *digest);
/* Lists the valid tokens, oldest first. It deletes expired ones and logs damaged ones. After an error the
 * list may lack some. */
bool token_store_list(const char *state, struct arena *arena, token_vector *tokens, struct error *error);
