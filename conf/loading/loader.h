/* Private to conf/: reading a document into structs by tables of keys. */
#pragma once

#include "conf/model/policy.h"

struct loader {
    struct policy *policy;
    struct arena *arena;  /* the policy's */
    struct arena scratch; /* documents; gone after loading */
    const struct policy_source *source;
    const struct node *root;
    struct profile *profile; /* the one that is being read */

    VECTOR(struct problem {
        unsigned line;
        const char *text;
    })
    problems;
    string_vector git_hosts; /* of the presets in use */
    VECTOR(struct service_fields {
        const char *url;
        const char *form_field;
        const char *masked_field;
    })
    service_fields;    /* the same */
    struct table seen; /* credentials, placeholders and presets, each in its own scope */
    struct error *error;
};

typedef bool value_reader(struct loader *loader, const struct node *node, void *slot);

/* What a value looks like, for the JSON Schema. */
struct shape {
    enum {
        SHAPE_TEXT,
        SHAPE_MAPPING,
        SHAPE_TEXT_OR_MAPPING,
        SHAPE_LIST,
        SHAPE_NAMED,
        SHAPE_ANY
    } kind;
    const struct key *keys;   /* of a mapping */
    const struct shape *item; /* of a list, or under each name */
    const char *const *choices;
};

#define MAPPING_OF(keys) (&(const struct shape){SHAPE_MAPPING, keys})
#define LIST_OF(kind, keys) (&(const struct shape){SHAPE_LIST, .item = &(const struct shape){kind, keys}})
#define ONE_OF(words) (&(const struct shape){.choices = (words)})

extern const struct shape text_shape;
extern const struct shape texts_shape;
extern const struct shape named_texts_shape;
extern const struct shape secrets_shape;
extern const struct shape auth_shape;
extern const struct shape allow_shape;
extern const struct shape deny_shape;
extern const struct shape sandbox_shape;
extern const struct shape vault_shape;
extern const struct shape upstream_shape;
extern const struct shape listen_shape;
extern const struct shape networks_shape;
extern const struct shape profiles_shape;
extern const struct shape tests_shape;
extern const struct shape policy_shape;

/* A table ends with a zeroed key. Keys are read in the table's order, whatever the file's. */
struct key {
    const char *name;
    value_reader *read;        /* NULL if it is read elsewhere */
    size_t offset;             /* of the slot in the struct */
    const struct shape *shape; /* NULL for text */
};

#define reject(loader, node, ...) fail_at((loader)->error, &(node)->place, __VA_ARGS__)

/* Keeps the error that a reader has just set, so that reading can go on and find more. Returns `is_read`. */
bool keep_going(struct loader *loader, bool is_read);
/* "; did you mean 'X'?" if one of the words, which end with NULL, is close; else "". */
const char *suggest_in(struct arena *arena, const char *word, const char *const *words);
/* The same, but "" once there are too many errors to show another. */
const char *suggest(struct loader *loader, const char *word, const char *const *words);

/* An empty node is an empty mapping. `what` is for messages, such as "a rule". */
bool read_mapping(struct loader *loader, const struct node *node, const char *what, const struct key *keys,
                  void *target);
/* Calls `read` for each item. An empty node has none, and any other that is no list is the only one. */
bool read_each(struct loader *loader, const struct node *node, value_reader *read, void *slot);
/* The index of the word, in any letter case, among `choices`, which ends with NULL. */
bool read_choice(struct loader *loader, const struct node *node, const char *const *choices, size_t *index);
bool read_bounded(struct loader *loader, const struct node *node, unsigned most, unsigned *number);
bool expect_text(struct loader *loader, const struct node *node);
bool boolean_parse(struct slice text, bool *value);

value_reader read_later;       /* const struct node * */
value_reader read_text;        /* const char *, not empty */
value_reader read_path;        /* const char *, made absolute */
value_reader read_boolean;     /* bool */
value_reader read_duration;    /* uint64_t milliseconds, above 0 */
value_reader read_variables;   /* string_vector of variable names */
value_reader read_texts;       /* string_vector */
value_reader read_environment; /* string_vector of NAME=VALUE */

value_reader read_url;      /* const char * */
value_reader read_endpoint; /* struct endpoint */
value_reader read_rate;     /* struct quota */

/* The sections. */
value_reader read_secrets;
value_reader read_allow_rules;
value_reader read_deny_rules;
value_reader read_sandbox;
value_reader read_vault;
value_reader read_upstream;
value_reader read_listen;
value_reader read_networks;
value_reader read_tests;
value_reader read_profile_name; /* const char * */
/* The top level's own rules and sandbox, then `profiles`, then grants. */
bool read_all_profiles(struct loader *loader, const struct node *root);
bool read_flag_rules(struct loader *loader);
bool read_granted_rule(struct loader *loader, const char *url);
void presets_finish(struct loader *loader); /* once all of a profile's rules are known */
bool secrets_finish(struct loader *loader); /* once all of the policy is */

struct secret *secret_add(struct loader *loader, const char *name);
value_reader read_secret_name; /* struct secret * */
value_reader read_auth;        /* struct auth */
const struct credential *credential_intern(struct loader *loader, struct secret *secret,
                                           const struct auth *auth);
