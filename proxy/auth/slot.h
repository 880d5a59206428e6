/* How each `auth` type writes a secret, and the forms in which an origin could then echo it. */
#pragma once

#include "conf/policy.h"
#include "proxy/exchange/mask.h"

/* `text` becomes the header's value, or for AUTH_QUERY the parameter's encoded value. */
void slot_fill(const struct auth *auth, struct slice secret, struct buffer *text, struct mask_forms *forms);
