/* Settings in JSON, with the comments and trailing commas that agents allow. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "netpolicy/values/value.h"

/* A text with no value is an empty map. On error it returns NULL, and sets the error's line. */
struct value *value_read_json(struct arena *arena, struct slice text, struct error *error);
void value_write_json(const struct value *value, struct buffer *out);
