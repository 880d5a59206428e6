/* The policy as loaded. It never changes afterwards, so threads may share it, and it owns all it points to.
 */
#pragma once

#include "base/address.h"
#include "base/table.h"
#include "base/url.h"
#include "conf/document.h"
#include "conf/sandbox_settings.h"
#include "conf/source.h"

enum {
    WORKER_LIMIT = 64,
    NETWORK_NAME_LIMIT = 64,
};

enum secret_kind {
    SECRET_FILE,
    SECRET_ENV,
    SECRET_VAULT,
    SECRET_NPMRC, /* `field` in `file` */
};

struct secret {
    const char *name;
    size_t index;
    enum secret_kind kind;
    bool goes_in_header; /* as it is, so it must be ASCII */
    bool is_from_flag;   /* implied by --preset */
    const char *file;
    string_vector variables; /* the first that is set counts */
    const char *vault_path;
    const char *field;
    const char *mount; /* with kv_version, in place of asking Vault */
    unsigned kv_version;
    uint64_t refresh_ms;
    VECTOR(const struct credential *) credentials; /* those that use it */
};

enum auth_type {
    AUTH_BEARER,
    AUTH_HEADER,
    AUTH_BASIC,
    AUTH_QUERY,
};

struct auth {
    enum auth_type type;
    const char *name;   /* of the header or query parameter */
    const char *prefix; /* before the secret in a header */
    const char *user;
};

/* A secret and the slot that it goes into. Equal credentials are the same object. */
struct credential {
    size_t index;
    const struct secret *secret;
    struct auth auth;
};

typedef VECTOR(struct range) range_vector;

struct rule {
    const char *url;
    struct place place;
    bool is_from_flag;
    string_vector methods; /* upper case; none means any */
    bool is_passthrough;
    range_vector addresses;
    const struct credential *credential; /* or NULL */
};

typedef VECTOR(const struct rule *) rule_vector;

struct listen_address {
    struct endpoint endpoint;
    bool is_anonymous;
    bool is_plaintext;
};

/* One that is made inside each sandbox. Texts for the same path are joined. */
struct made_file {
    const char *path;
    const char *text;
};

typedef VECTOR(struct made_file) made_file_vector;

struct network {
    const char *name; /* of a network namespace, or of an interface */
    bool is_interface;
};
typedef VECTOR(struct network) network_vector;

struct vault_settings {
    const char *address;
    const char *token_file;
    const char *namespace;
    const char *ca;
};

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

struct policy {
    struct arena arena;
    struct matcher *matcher;
    rule_vector allow;
    rule_vector deny;
    VECTOR(struct secret *) secrets;
    VECTOR(const struct credential *) credentials;
    string_vector placeholders; /* NAME=VALUE */
    port_vector host_ports;     /* those of a sandbox's localhost that lead to the proxy */
    struct sandbox_settings sandbox;
    struct sandbox_settings preset_sandbox; /* `sandbox` overrides it */
    made_file_vector files;
    string_vector findings;
    string_vector consulted; /* the tool settings that findings came from */
    struct vault_settings vault;
    struct upstream_settings upstream;
    VECTOR(struct listen_address) listen;
    network_vector networks;
    unsigned workers; /* 0: one for each core */
    const char *path; /* of the policy file, or NULL */
    /* NULL unless set, until policy_add_default_paths(); even then for a user without a home folder. */
    const char *audit;
    const char *control;
    const char *state;
};

/* NULL on error. */
struct policy *policy_load(const struct policy_source *source, struct error *error);
void policy_add_default_paths(struct policy *policy);
/* Reads and loads the file that -c names, or the default one, and adds the default paths. */
struct policy *policy_open(const char *path, bool is_required, struct error *error);
void policy_free(struct policy *policy);
void policy_cleanup(struct policy **policy);
#define AUTO_POLICY __attribute__((cleanup(policy_cleanup)))

/* Fails with advice if `path`, the policy's setting `key`, is NULL. */
bool policy_require_path(const char *path, const char *key, struct error *error);
bool variable_name_is_valid(struct slice name);

const struct network *network_find(const network_vector *networks, struct slice name); /* or NULL */
