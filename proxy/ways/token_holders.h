/* The tenants that tokens stand for. The worker knows only digests, which the keeper sends. */
#pragma once

#include "proxy/ways/tenant.h"

/* Replaces the list with lines of "digest expiry". Tenants that are no longer on it end. */
void token_holders_replace(struct slice lines);
/* From a Proxy-Authorization value: Bearer, or Basic with the token as the password. NULL if unknown. */
struct tenant *token_holders_find(struct slice authorization);
