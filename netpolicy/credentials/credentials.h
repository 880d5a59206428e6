/* Takes credentials out of a user's settings and instructions: those that shapes.h finds, and those whose
 * value has been seen elsewhere. */
#pragma once

#include "base/buffer.h"
#include "netpolicy/credentials/shapes.h"
#include "netpolicy/credentials/words.h"

struct credentials {
    struct arena *arena;
    string_vector known;
};

/* Begins with the values of the caller's variables that have telling names. */
struct credentials credentials_begin(struct arena *arena);
void credentials_learn(struct credentials *credentials, const char *value);
/* It differs if a search could find something else, and is too short to confirm a guess at a value. */
const char *credentials_stamp(const struct credentials *credentials);

/* Appends the text with a stand-in for each credential, and returns whether there was any. */
bool credentials_remove(const struct credentials *credentials, struct slice text,
                        enum credential_search search, struct buffer *out);
bool credentials_are_in(const struct credentials *credentials, struct slice text,
                        enum credential_search search);
