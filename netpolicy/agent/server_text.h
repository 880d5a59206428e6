/* The references to variables and files that agents allow in an MCP server's settings. */
#pragma once

#include "base/memory.h"

#include <stdbool.h>

struct expansion {
    const char *text;
    const char *missing; /* a reference that has no value, or NULL */
    bool is_secret;      /* some of the text came from a file, or from a variable with a telling name */
};

/* Fills in ${NAME}, ${NAME:-default}, $NAME, {env:NAME} and {file:PATH}. A path is relative to `folder`. */
struct expansion server_text_expand(struct arena *arena, const char *text, const char *folder);
