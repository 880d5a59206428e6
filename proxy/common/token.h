/* Tokens for `listen` addresses. Only their digests are ever stored or passed between processes. */
#pragma once

#include "base/slice.h"
#include "proxy/common/digest.h"

enum {
    TOKEN_DIGEST_LENGTH = 64,
    TOKEN_ID_LENGTH = 12, /* the start of the digest */
};

struct token {
    char text[sizeof "cpx_" + 48];
};

struct token token_generate(void);
struct digest_text token_digest(struct slice token); /* SHA-256 */

/* Whether the text may contain a token: it has a token's prefix, and enough bytes behind that. */
bool token_is_in(struct slice text);

/* The name of a token's tenant, as the audit log and `status` show it. */
struct token_name {
    char text[sizeof "token:" + TOKEN_ID_LENGTH];
};
struct token_name token_tenant_name(const struct digest_text *digest);
