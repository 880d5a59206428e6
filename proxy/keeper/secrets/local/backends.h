/* The backends that find a secret on this machine. */
#pragma once

#include "proxy/keeper/secrets/fetch/backend.h"

extern const struct backend file_backend;
extern const struct backend env_backend;
extern const struct backend npmrc_backend;
extern const struct backend command_backend;
