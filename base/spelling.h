/* Suggestions for a mistyped word. */
#pragma once

#include "base/memory.h"

/* Returns "; did you mean 'X'?" if one of `words` is close to `word`, or "". `words` ends with NULL. */
const char *spelling_suggest(struct arena *arena, const char *word, const char *const *words);
