/* Reads Vault's KV engine, versions 1 and 2. From any other engine, each tenant gets a value of its own. */
#pragma once

#include "proxy/keeper/secrets/fetch/backend.h"

extern const struct backend vault_backend;
