/* Tokens on disk: STATE/tokens/DIGEST holds {"version": 1, "created": SECONDS, "expires": SECONDS}. One with
 * a "profile" has version 2, so that a release without profiles ignores it. A file for each, so that commands
 * and the proxy need no lock. */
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
/* The tokens that are valid, oldest first. Expired ones are deleted, and damaged ones logged. */
bool token_store_list(const char *state, struct arena *arena, token_vector *tokens, struct error *error);
