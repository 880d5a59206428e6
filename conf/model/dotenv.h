/* Lines of NAME=VALUE, as in a .env file. No standard defines them, so a value is taken only if shells,
 * Docker Compose and the dotenv libraries that accept its line agree on it. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* Fills `value`, which must be empty, and stays so if no line sets the name. Only the lines that do set it
 * can cause an error. */
bool dotenv_read(struct slice text, const char *name, struct buffer *value, struct error *error);
