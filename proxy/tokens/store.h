/* Tokens on disk: STATE/tokens/DIGEST holds {"version": 1, "created": SECONDS, "expires": SECONDS}.
 * A file for each, so that commands and the proxy need no lock. */
#pragma once

#include "base/error.h"
#include "proxy/tokens/token.h"

#include <time.h>

struct stored_token {
    struct token_digest digest;
    time_t created;
    time_t expires;
};

typedef VECTOR(struct stored_token) token_vector;

bool token_store_add(const char *state, const struct stored_token *token, struct error *error);
bool token_store_remove(const char *state, const struct token_digest *digest, struct error *error);
/* The tokens that are valid, oldest first. Expired ones are deleted, and damaged ones logged. */
bool token_store_list(const char *state, struct arena *arena, token_vector *tokens, struct error *error);
