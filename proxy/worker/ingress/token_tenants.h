/* The tenants that tokens stand for. The worker knows only digests, which the keeper sends. */
#pragma once

#include "proxy/worker/tenant/tenant.h"

/* Takes a CONTROL_TOKENS message. When the list is complete, tenants that are no longer on it end. */
void token_tenants_receive(struct slice lines);
void token_tenants_free(void);
#define TOKEN_UNKNOWN "the one sent is unknown, revoked or expired"

/* NULL if unknown. */
struct tenant *token_tenants_get(struct slice token);
/* From a header's value: the token alone or after a scheme, or Basic with the token as the password. */
struct tenant *token_tenants_find(struct slice authorization);
