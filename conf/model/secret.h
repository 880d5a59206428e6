/* Where secrets come from, and where in a request they go. */
#pragma once

#include "base/slice.h"
#include "conf/model/aws_limits.h"
#include "conf/model/place.h"
#include "conf/model/spend.h"

enum secret_kind {
    SECRET_FILE,
    SECRET_ENV,
    SECRET_VAULT,
    SECRET_NPMRC, /* `field` in `file` */
    SECRET_COMMAND,
    SECRET_OAUTH2,
    SECRET_GOOGLE,
    SECRET_GITHUB_APP,
};

/* The other secrets that a minted secret is made from. */
enum secret_input {
    INPUT_KEY, /* a client secret, or a private key */
    INPUT_REFRESH_TOKEN,
    INPUT_PARENT_PASSWORD,
    INPUT_COUNT,
};

/* Limits on requests. Quotas with the same key share their counts. */
struct quota {
    const char *key;
    uint64_t count; /* in any period; 0 for no limit */
    uint64_t period_ms;
    unsigned concurrent; /* 0 for no limit */
    struct spending_limit budget;
};

/* The request to a token endpoint that mints a secret. */
struct minting {
    const char *url;
    const char *client; /* the client's or the GitHub app's id */
    const char *subject;
    const char *installation;
    string_vector scopes;     /* for a GitHub app, repositories */
    string_vector parameters; /* NAME=VALUE; for a GitHub app, permissions */
    bool sends_secret_in_body;
};

struct secret {
    const char *name;
    struct place place;
    enum secret_kind kind;
    bool is_used;
    bool is_for_worker;    /* it is part of a credential, so the worker needs its value */
    bool is_sent;          /* it goes into requests, so it must be one line */
    bool goes_in_header;   /* it goes there unencoded, so it must be ASCII */
    bool is_document;      /* it is PEM or JSON */
    bool is_from_flag;     /* implied by --preset */
    bool is_fetched_first; /* its command gives the key of a preset that a flag names */
    struct quota quota;

    /* For a key that a preset has looked for. Each may be NULL. */
    const char *problem; /* why it could not be used when the policy was loaded */
    const char *ways;    /* a sentence with every way to give one */
    const char *renewal; /* it is a login's token, and this is the advice once that has expired */
    const char *held_as; /* the name under which held.h may have its text */

    const char *file;
    string_vector variables; /* the first that is set counts */
    const char *vault_path;
    const char *vault_data; /* JSON to write, or NULL to read */
    const char *mount;      /* with kv_version, in place of asking Vault */
    unsigned kv_version;
    string_vector command; /* with a NULL at the end */
    const char *folder;    /* where the command runs */
    struct minting minting;
    const char *field;
    uint64_t refresh_ms;
    uint64_t max_stale_ms;
    uint64_t timeout_ms;
    const struct secret *inputs[INPUT_COUNT];

    /* Secrets that differ only in `field` have one source, so that the parts of a credential match. */
    const char *source;
    const struct secret *next_of_source;
    const struct secret *first_of_source;
};

enum auth_type {
    AUTH_BEARER,
    AUTH_HEADER,
    AUTH_BASIC,
    AUTH_QUERY,
    AUTH_SIGV4,
    AUTH_CERTIFICATE, /* of `client_certificate` */
};

enum credential_part {
    PART_SECRET,
    PART_ACCESS_KEY,
    PART_SESSION_TOKEN,
    PART_COUNT,
    PART_PRIVATE_KEY = PART_ACCESS_KEY,
};

struct auth {
    enum auth_type type;
    const char *name;   /* of the header or query parameter */
    const char *prefix; /* before the secret in a header */
    const char *user;
    const char *region; /* NULL to take the client's, as with `service` */
    const char *service;
    struct secret *parts[PART_COUNT];
    const char *form_field;   /* where the service also reads a credential, in a form or the query; or NULL */
    const char *masked_field; /* fields of JSON replies that hold credentials, joined by spaces; or NULL */
    const struct aws_limits *limits; /* under the aws preset; else NULL */
};

/* Secrets, and where in a request they go. Equal credentials are the same object. */
struct credential {
    size_t index;
    const struct secret *secret;
    struct auth auth;
};

struct vault_login {
    enum {
        LOGIN_NONE,
        LOGIN_APPROLE,
        LOGIN_JWT
    } method;
    const char *mount;
    const char *role;
    const char *proof_file; /* a secret id or a JWT; NULL for a role that needs none */
};

struct vault_settings {
    const char *address;
    const char *token_file;
    const char *namespace;
    const char *ca;
    const char *client_certificate;
    const char *client_key;
    const char *server_name;
    struct vault_login login;
    const char *identity; /* all these settings as one text, to tell whether a reload changed them */
};
