/* What a launch needs to know of an image. A jailed process reads it from the image's JSON, and passes it on
 * as strings that each end with a NUL: the digest, the working folder, and then the variables. */
#pragma once

#include "base/buffer.h"
#include "netpolicy/images/image.h"

#define DIGEST_PREFIX "sha256:"
#define DESCRIBE_COMMAND "describe-image"

enum {
    DIGEST_DIGITS = 64,
    DESCRIPTION_LIMIT = 1 << 20,
};

/* The hex digits of a whole digest, or NULL if the text is not one. */
const char *digest_digits(const char *digest);

/* For the first image of an OCI layout. Fails unless it is for this machine. */
bool description_read_layout(int layout, struct buffer *description, struct error *error);
/* The two steps of that which parse: the first finds a blob's digest in an index or a manifest. */
bool description_find_digest(struct slice json, bool is_index, struct buffer *digest);
bool description_add_config(struct slice json, struct buffer *description, struct error *error);

/* Sets all of `image` but `roots` and `holds`. */
bool description_decode(struct arena *arena, struct slice description, struct image *image);
