/* The policy's JSON Schema, from the loader's own tables. */
#pragma once

#include "base/buffer.h"

void schema_write(struct buffer *out);
