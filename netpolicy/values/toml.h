/* Settings in TOML 1.1. Numbers, dates and truth values pass as they are spelt, for the agent to judge. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "netpolicy/values/value.h"

/* On error it returns NULL, and sets the error's line. */
struct value *value_read_toml(struct arena *arena, struct slice text, struct error *error);
void value_write_toml(const struct value *map, struct buffer *out);
