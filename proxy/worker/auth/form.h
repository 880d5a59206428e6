/* Some services read a credential from a field of a form, and prefer it to the one in the head. */
#pragma once

#include "base/buffer.h"
#include "proxy/common/http/message.h"

/* Any body but JSON may be read as a form. */
bool form_is_possible(const struct message *request);
/* Takes that field out of the body. Returns a static description of the problem, or NULL. */
const char *form_remove_field(const struct message *request, struct slice name, struct buffer *body);
