/* Remembers where a package tool said that it downloads from, since npm and conda take 200 ms or more to say.
 * Only a preset that nobody asked for uses a remembered answer; one that the user named always asks. */
#pragma once

#include "conf/loading/loader.h"

struct tool_question {
    const char *topic;
    /* What the answer depends on. The lists end with NULL. */
    const char *const *programs;
    const char *const *variables; /* prefixes of their names, in any letter case */
    /* Patterns for glob(), with braces. One that is relative starts from each program's real folder. */
    string_vector files;
    /* Adds URLs that have no credential in them, since they go to a file. */
    bool (*ask)(struct loader *loader, string_vector *urls);
};

bool tool_answer(struct loader *loader, const struct tool_question *question, string_vector *urls);
