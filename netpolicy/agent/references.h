/* The references to variables and files that agents allow in their settings. */
#pragma once

#include "base/memory.h"

struct expansion {
    const char *text;    /* a reference that has no value stays as it is */
    const char *masked;  /* the same, with a stand-in for each value that may be a credential */
    const char *missing; /* a reference that has no value, or NULL */
    bool is_secret;      /* the two texts differ */
};

/* Fills in {file:PATH}, relative to `folder`; and with `takes_variables`, ${NAME}, ${NAME:-default}, $NAME
 * and {env:NAME}. */
struct expansion references_expand(struct arena *arena, const char *text, const char *folder,
                                   bool takes_variables);
