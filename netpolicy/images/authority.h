/* Keeps the proxy's CA out of a snapshot's files. */
#pragma once

#include "base/buffer.h"

/* The CA as programs copy it: as text into a bundle, or in binary into a key store. */
struct authority {
    struct slice pem;
    struct buffer der; /* shorter than the text */
};

/* Borrows `pem`, which is one certificate. Free the result's `der`. */
struct authority authority_decode(struct slice pem);
/* Overwrites each copy in `text` with as many newlines, and says whether there was one. */
bool authority_blank(const struct authority *authority, struct buffer *text);
