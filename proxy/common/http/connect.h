/* Asking a parent proxy for a tunnel. */
#pragma once

#include "base/url.h"

/* `authorization` may be empty. */
void connect_write_request(const struct origin *origin, struct slice authorization, struct buffer *out);
