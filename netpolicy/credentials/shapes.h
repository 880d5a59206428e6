/* Finds a credential by its shape, or by what stands before it. */
#pragma once

#include "base/slice.h"

enum credential_search {
    SEARCH_BINARY,  /* only for values that are known */
    SEARCH_PROSE,   /* instructions and code, where names and digests must stay as they are */
    SEARCH_FILE,    /* the same, for a whole file */
    SEARCH_SETTING, /* also for any word that looks random, and any value after a telling name */
};

/* Returns the first credential in the text, or an empty slice. `before` bytes in front of it may be read too.
 * The time is in proportion to the text up to the credential's end. */
struct slice shapes_find(struct slice text, size_t before, enum credential_search search);
