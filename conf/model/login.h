/* The access token of another program's login, which only that program may refresh. */
#pragma once

#include "base/error.h"
#include "base/slice.h"

/* Fails, with `renewal` as the advice, if the token is a JWT that has expired. */
bool login_check(struct slice token, const char *renewal, struct error *error);
