/* Some services put a second credential into ordinary JSON replies. Its value is unknown, so it is found by
 * the name of its field, and replaced by as many asterisks. Nothing is held back. This is a search and
 * does not use the JSON reader, because it must also mask in a body that is not valid JSON. */
#pragma once

#include "proxy/common/http/message.h"
#include "proxy/worker/mask/mask.h"

/* `names` is a list separated by spaces. Returns NULL if the reply is a user's file, whose bytes must not
 * change. */
struct field_mask *field_mask_new(const char *names, const struct message *reply);
void field_mask_free(struct field_mask *mask);
void field_mask_feed(struct field_mask *mask, struct slice text, mask_sink *sink, void *context);
