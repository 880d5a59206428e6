/* Runs skopeo, umoci or one of our own readers to its end, within the room that the disk has. The tool dies
 * with its caller. */
#pragma once

#include "base/buffer.h"
#include "netpolicy/images/jail.h"

#define TOOL_OURSELVES "netpolicy"
#define TOOL_WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

struct tool {
    const char *const *arguments; /* the first is looked up on PATH, unless it is TOOL_OURSELVES */
    /* Without one, it has the caller's rights and environment, and prints to the caller's standard error. */
    const struct jail *jail;
    const char *folder;    /* where it writes; NULL only without a jail */
    const int *input;      /* its standard input, or NULL */
    struct buffer *output; /* gets what it prints, or NULL */
    uint64_t *written;     /* gets about how much of the disk a jailed one took, or NULL */
};

/* Fails with advice if the program is not installed. */
bool tool_require(const char *name, struct error *error);
bool tool_run(const struct tool *tool, struct error *error);
