/* A loaded policy. It never changes, so threads may share it, and it owns all that it points to. */
#pragma once

#include "base/address.h"
#include "base/table.h"
#include "base/url.h"
#include "conf/model/inbound.h"
#include "conf/model/rule.h"
#include "conf/model/sandbox_settings.h"
#include "conf/model/secret.h"
#include "conf/model/source.h"
#include "conf/model/syntax.h"

enum {
    WORKER_LIMIT = 64,
    ANSWER_TIMEOUT_LIMIT_MS = 24 * 60 * 60 * 1000,
    NETWORK_NAME_LIMIT = 64, /* also the limit for a profile's name */
    NAMESPACE_LIMIT = 63,    /* Kubernetes' own, as is the next */
    CONTAINER_NAME_LIMIT = 253,
};

#define AUDIT_TO_OUTPUT "-" /* as `audit`, it stands for standard output */

#define ANONYMOUS_NAME "anonymous" /* the name of a client of an anonymous `listen` address */

/* A sandbox with grants has a profile of its own, named by this and the sandbox's id. No policy can use that
 * name. */
#define GRANTED_PROFILE_PREFIX "+"

/* A profile whose presets have more rules for an image has a twin with those, for containers. It is named by
 * this and the profile's name. */
#define IMAGE_PROFILE_PREFIX GRANTED_PROFILE_PREFIX "/"

/* A file that is made inside each sandbox. Texts for the same path are joined. */
struct generated_file {
    const char *path;
    const char *text;
};
typedef VECTOR(struct generated_file) generated_file_vector;

/* What one sandbox or token may do. */
struct profile {
    const char *name; /* "" for the top level */
    string_vector groups;
    struct matcher *matcher;
    rule_vector allow;
    rule_vector deny;
    const struct rule *learn_rule; /* under --learn, it allows what no other rule matches */
    bool asks_about_unlisted;
    string_vector placeholders; /* NAME=VALUE */
    port_vector host_ports;     /* the ports of a sandbox's localhost that lead to the proxy */
    inbound_vector inbound;
    bool has_image;        /* by --image or `sandbox`, or as a twin; it is known before the rules are read */
    bool may_lack_mirrors; /* it has an image or serves pods, and an image has sources of its own */
    bool lacks_image_rules;
    const struct profile *for_containers; /* its twin, or else itself */
    struct sandbox_settings sandbox;
    struct sandbox_settings preset_sandbox; /* what presets add; `sandbox` overrides it */
    generated_file_vector files;
};

/* False for one that is derived from a profile of the file. */
static inline bool profile_is_written(const struct profile *profile) {
    return profile->name[0] != GRANTED_PROFILE_PREFIX[0];
}

struct listen_address {
    struct endpoint endpoint;
    bool is_anonymous;
    bool is_plaintext;
    const char *profile;     /* of an anonymous address; NULL for the top level */
    const char *certificate; /* this and `key` are paths, or NULL without TLS */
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
    string_vector except_names;          /* ".example.com" stands for any name below that domain */
    range_vector except_addresses;
};

struct upstream_settings {
    const char *ca;
    const struct parent_settings *parent; /* or NULL */
    bool parent_resolves;
};

struct approval_settings {
    bool asks_about_unlisted; /* in every profile, as --ask does in one */
    bool trusts_launchers;    /* whoever launched a sandbox may approve its requests */
    uint64_t timeout_ms;
    string_vector command; /* ends with NULL, unless it is empty */
    const char *folder;    /* where the command runs */
};

struct policy_test {
    struct place place;
    const char *method;
    const char *url;
    enum expectation {
        EXPECT_ALLOW,
        EXPECT_DENY,
        EXPECT_ASK,
    } expects;
    const char *secret; /* or NULL; "none" for no credential */
    const char *profile;
};

/* Something that a layer asked for and did not get, to tell the user. */
struct policy_note {
    const char *subject;
    const char *text;
};
typedef VECTOR(struct policy_note) policy_note_vector;

struct policy {
    struct arena arena;
    struct profile *main;
    VECTOR(struct profile *)
    profiles; /* `main`, the named ones, their twins, then one for each sandbox with a grant */
    struct profile empty_profile; /* has no rules; for a tenant whose profile is gone */
    struct table profiles_by_name;
    struct table profiles_by_namespace; /* by the entries of `namespaces`, with any `*` */
    struct matcher
        *credentials_by_host; /* all profiles' credentials by host, to mask in that host's replies */
    VECTOR(struct secret *) secrets;
    struct table secrets_by_name;
    VECTOR(const struct credential *) credentials;
    VECTOR(struct policy_test) tests;
    policy_note_vector notes;
    string_vector findings;            /* see struct policy_source */
    string_vector tool_settings_paths; /* the paths of the tools' settings that `findings` came from */
    struct vault_settings vault;
    struct upstream_settings upstream;
    struct approval_settings approvals;
    VECTOR(struct listen_address) listen;
    struct endpoint metrics; /* port 0 for none */
    network_vector networks;
    unsigned workers; /* 0: one for each core */
    uint64_t drain_ms;
    uint64_t memory;    /* bytes, for all tenants' traffic together */
    const char *path;   /* of the policy file, or NULL */
    const char *prices; /* a file, or NULL */
    /* Each is NULL if the policy does not set it. policy_add_default_paths() fills those in, unless the user
     * has no home folder. */
    const char *audit;
    const char *control;
    const char *state;
};

/* These return NULL if there is none. */
const struct profile *policy_profile(const struct policy *policy, struct slice name);
const struct profile *policy_profile_with_grants(const struct policy *policy, struct slice name,
                                                 struct slice sandbox);
/* The exact name counts first, and then the longest start before a `*`. */
const struct profile *policy_profile_for_namespace(const struct policy *policy, struct slice namespace);
const struct secret *policy_secret(const struct policy *policy, struct slice name);
const struct network *network_find(const network_vector *networks, struct slice name);
/* NULL if there is no parent proxy, or if the host's name is under `except`. The caller checks the host's
 * addresses against `except_addresses`. */
const struct parent_settings *policy_parent_for(const struct policy *policy, const struct origin *origin);

/* The audit log's file, or NULL if it goes to standard output or has no path. */
const char *policy_audit_path(const struct policy *policy);

/* Fails with advice if `path`, the policy's setting `key`, is NULL. */
bool policy_require_path(const char *path, const char *key, struct error *error);
bool policy_require_profile(const struct policy *policy, struct slice name, struct error *error);
