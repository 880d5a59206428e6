/* Recognises credentials in a user's settings and instructions: by the name that they stand under, by their
 * shape, and by their value once it has been seen elsewhere. */
#pragma once

#include "base/buffer.h"

#define CREDENTIAL_STAND_IN "credproxy-placeholder"

enum credential_search {
    SEARCH_BINARY,  /* only for values that are known */
    SEARCH_PROSE,   /* instructions and scripts, where a name or a digest must stay as it is */
    SEARCH_SETTING, /* also for any word that looks random, and any value after a telling name */
};

struct credentials {
    struct arena *arena;
    string_vector known;
};

/* Begins with the values of the caller's variables that have telling names. */
struct credentials credentials_begin(struct arena *arena);
void credentials_learn(struct credentials *credentials, const char *value);

/* Whether a setting, header or variable of this name and value is a credential as a whole. */
bool credential_is_named(struct slice name, struct slice value);

/* Appends the text with a stand-in for each credential, and returns whether there was any. */
bool credentials_remove(const struct credentials *credentials, struct slice text,
                        enum credential_search search, struct buffer *out);
bool credentials_are_in(const struct credentials *credentials, struct slice text,
                        enum credential_search search);
