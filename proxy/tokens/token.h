/* Tokens for `listen` addresses. Only their digests are ever stored or passed between processes. */
#pragma once

#include "base/slice.h"

enum {
    TOKEN_DIGEST_LENGTH = 64,
    TOKEN_ID_LENGTH = 12, /* the start of the digest */
};

struct token {
    char text[sizeof "cpx_" + 48];
};

struct token_digest {
    char hex[TOKEN_DIGEST_LENGTH + 1];
};

struct token token_generate(void);
struct token_digest token_digest(struct slice token); /* SHA-256 */

/* Whether the text has something of a token's look. */
bool token_is_in(struct slice text);
