/* The backends that exchange a long-lived secret for a short-lived token. */
#pragma once

#include "proxy/keeper/secrets/fetch/backend.h"

extern const struct backend oauth2_backend;
extern const struct backend google_backend;
extern const struct backend github_app_backend;
