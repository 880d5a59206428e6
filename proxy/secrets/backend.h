/* A kind of place that secrets come from. Fetches run on threads of their own, and may block. */
#pragma once

#include "base/buffer.h"
#include "conf/policy.h"

enum {
    SECRET_SIZE_LIMIT = 16 * 1024
};

struct backend {
    /* Appends the value as stored. Errors name the store and the cause, never a value. */
    bool (*fetch)(const struct policy *policy, const struct secret *secret, struct buffer *value,
                  struct error *error);
    uint64_t keep_ms; /* unless the secret has a `refresh` */
};

extern const struct backend file_backend;
extern const struct backend env_backend;
extern const struct backend vault_backend;
extern const struct backend npmrc_backend;

/* For files that hold one secret. Refuses a pipe or a device, which could block for ever. */
bool secret_file_read(const char *path, struct buffer *value, struct error *error);
/* Takes off what editors and `echo` add, and checks that the rest can go in a request. */
bool secret_clean(struct slice *value, bool needs_ascii, struct error *error);
/* The first of the secret's variables that is set and not empty, or NULL. */
const char *secret_from_environment(const struct secret *secret, struct error *error);
