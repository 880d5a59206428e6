/* The policy as loaded. It never changes afterwards, so threads may share it, and it owns all it points to.
 */
#pragma once

#include "base/address.h"
#include "base/table.h"
#include "base/url.h"
#include "conf/model/body_rules.h"
#include "conf/model/sandbox_settings.h"
#include "conf/model/secret.h"
#include "conf/model/source.h"

enum {
    WORKER_LIMIT = 64,
    NETWORK_NAME_LIMIT = 64, /* for a profile's too */
};

#define ANONYMOUS_NAME "anonymous" /* of whoever uses a `listen` address with no token */

typedef VECTOR(struct range) range_vector;

struct rule {
    const char *url;
    struct place place;
    bool yields; /* it never ties: an earlier rule for the same URL decides */
    bool is_from_preset;
    bool has_usual_key;      /* its preset's, from the caller's variable */
    bool has_slashes_in_ids; /* a withheld path, on a server that never takes %2F for a slash */
    bool is_passthrough;
    bool refuses_websocket;
    const struct rule *covered_by; /* an earlier one that leaves it nothing to decide, or NULL */
    string_vector methods;         /* upper case; none means any */
    range_vector addresses;
    /* Each may be NULL. */
    const struct credential *credential;
    const struct credential *certificate;
    const struct body_rules *body;
    const struct quota *quota;
};
typedef VECTOR(const struct rule *) rule_vector;

/* One that is made inside each sandbox. Texts for the same path are joined. */
struct made_file {
    const char *path;
    const char *text;
};
typedef VECTOR(struct made_file) made_file_vector;

/* What one sandbox or token may do. */
struct profile {
    const char *name; /* "" for the top level */
    string_vector groups;
    struct matcher *matcher;
    rule_vector allow;
    rule_vector deny;
    const struct rule *open_rule; /* under --learn, what takes a request that no other does */
    string_vector placeholders;   /* NAME=VALUE */
    port_vector host_ports;       /* those of a sandbox's localhost that lead to the proxy */
    struct sandbox_settings sandbox;
    struct sandbox_settings preset_sandbox; /* `sandbox` overrides it */
    made_file_vector files;
};

struct listen_address {
    struct endpoint endpoint;
    bool is_anonymous;
    bool is_plaintext;
    const char *profile;     /* for an anonymous one; NULL for the top level */
    const char *certificate; /* files; NULL without TLS */
    const char *key;
};

struct network {
    const char *name; /* of a network namespace, or of an interface */
    bool is_interface;
    const char *profile; /* NULL for the top level */
};
typedef VECTOR(struct network) network_vector;

struct parent_settings {
    struct origin origin;
    const struct credential *credential; /* or NULL */
    string_vector except_names;          /* one that starts with a dot is any name below */
    range_vector except_addresses;
};

struct upstream_settings {
    const char *ca;
    const struct parent_settings *parent; /* or NULL */
    bool parent_resolves;
};

struct policy_test {
    struct place place;
    const char *method;
    const char *url;
    bool expects_allow;
    const char *secret; /* or NULL; "none" for no credential */
    const char *profile;
};

struct policy {
    struct arena arena;
    struct profile *main;
    VECTOR(struct profile *) profiles; /* `main`, the named ones, then one for each sandbox with a grant */
    struct profile nothing;            /* it has no rules */
    struct table profiles_by_name;
    struct matcher *echoes; /* every profile's credentials, by host */
    VECTOR(struct secret *) secrets;
    struct table secrets_by_name;
    VECTOR(const struct credential *) credentials;
    VECTOR(struct policy_test) tests;
    string_vector findings;
    string_vector consulted; /* the tool settings that findings came from */
    struct vault_settings vault;
    struct upstream_settings upstream;
    VECTOR(struct listen_address) listen;
    struct endpoint metrics; /* port 0 for none */
    network_vector networks;
    unsigned workers; /* 0: one for each core */
    uint64_t drain_ms;
    uint64_t memory;  /* bytes, for all tenants' traffic together */
    const char *path; /* of the policy file, or NULL */
    /* NULL unless set, until policy_add_default_paths(); even then for a user without a home folder. */
    const char *audit;
    const char *control;
    const char *state;
};

/* These return NULL if there is none. */
const struct profile *policy_profile(const struct policy *policy, struct slice name);
const struct profile *policy_profile_with_grants(const struct policy *policy, struct slice name,
                                                 struct slice sandbox);
const struct secret *policy_secret(const struct policy *policy, struct slice name);
const struct network *network_find(const network_vector *networks, struct slice name);
/* By the name or the written address alone: NULL if there is no parent, or the host is an exception. */
const struct parent_settings *policy_parent_for(const struct policy *policy, const struct origin *origin);

/* Fails with advice if `path`, the policy's setting `key`, is NULL. */
bool policy_require_path(const char *path, const char *key, struct error *error);
bool policy_require_profile(const struct policy *policy, struct slice name, struct error *error);
bool variable_name_is_valid(struct slice name);
