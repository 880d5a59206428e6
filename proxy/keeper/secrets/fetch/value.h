/* Reading and checking the values of secrets. */
#pragma once

#include "base/buffer.h"
#include "conf/model/policy.h"

enum {
    SECRET_SIZE_LIMIT = 16 * 1024
};

/* Reads a file that holds one secret. Refuses a pipe or a device, which could block for ever. */
bool secret_file_read(const char *path, struct buffer *value, struct error *error);
/* Adds what to do to the error of a command or of a preset's key. Returns false. */
bool secret_add_advice(const struct secret *secret, struct error *error);
/* Returns the value of the first of the secret's variables that is set and not empty, or NULL. */
const char *secret_from_environment(const struct secret *secret, struct error *error);
/* Takes off the byte order mark and the white space that editors and `echo` add, and checks that the rest can
 * go in a request. */
bool secret_clean(struct slice *value, bool needs_ascii, struct error *error);
/* Appends one secret's value, cleaned. `stored` is what its source gave, which may hold several fields. */
bool secret_extract(const struct secret *secret, struct slice stored, struct buffer *value,
                    struct error *error);
/* Returns the time from now until an RFC 3339 timestamp: 0 if the text is not one, and 1 if it has passed. */
uint64_t milliseconds_until(const char *time);
