/* A kind of place that secrets come from. Fetches run on threads of their own, and may block. */
#pragma once

#include "base/buffer.h"
#include "conf/model/policy.h"

#include <stdatomic.h>

enum {
    SECRET_SIZE_LIMIT = 16 * 1024
};

struct fetch {
    const struct policy *policy;
    const struct secret *secret;
    struct buffer inputs[INPUT_COUNT];
    bool is_for_tenant;       /* a sandbox or a token, and not everyone */
    struct lease *held_lease; /* to renew; or NULL */

    /* These come back. Errors name the store and the cause, never a value. */
    struct buffer value;  /* as stored; for a secret with a `field`, a JSON object */
    uint64_t lifetime_ms; /* 0 if it does not expire by itself */
    struct lease *lease;  /* a new one */
    bool is_renewed;      /* the value stays as it was */
    bool is_personal;     /* there is no value for everyone; ask for each tenant */
    bool is_outage;       /* it failed, but the store did not say no */
    atomic_bool is_vital; /* to stop now could lose a lease or a token */
    struct error error;
};

struct backend {
    bool (*fetch)(struct fetch *fetch);
    uint64_t keep_ms;      /* for a value with no lifetime, unless the secret has a `refresh` */
    uint64_t max_stale_ms; /* how much longer that serves in an outage, unless the secret says */
    bool is_local;         /* so it needs no back-off */
};

extern const struct backend file_backend;
extern const struct backend env_backend;
extern const struct backend npmrc_backend;
extern const struct backend command_backend;
extern const struct backend vault_backend;
extern const struct backend oauth2_backend;
extern const struct backend google_backend;
extern const struct backend github_app_backend;

/* For files that hold one secret. Refuses a pipe or a device, which could block for ever. */
bool secret_file_read(const char *path, struct buffer *value, struct error *error);
/* Takes off what editors and `echo` add, and checks that the rest can go in a request. */
bool secret_clean(struct slice *value, bool needs_ascii, struct error *error);
/* One secret's value, out of what its source gave. */
bool secret_extract(const struct secret *secret, struct slice stored, struct buffer *value,
                    struct error *error);
/* The first of the secret's variables that is set and not empty, or NULL. */
const char *secret_from_environment(const struct secret *secret, struct error *error);
/* From now until a time in RFC 3339's form; 0 if it is not one, and 1 if it has passed. */
uint64_t milliseconds_until(const char *time);
