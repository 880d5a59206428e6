/* Private to conf/: reading a document into structs by tables of keys. */
#pragma once

#include "conf/policy.h"

struct loader {
    struct policy *policy;
    struct arena *arena;  /* the policy's */
    struct arena scratch; /* documents; gone after loading */
    const struct policy_source *source;
    struct table secrets_by_name;
    string_vector git_hosts; /* of the presets in use */
    struct table seen;       /* credentials, placeholders and presets, each in its own scope */
    struct error *error;
};

typedef bool value_reader(struct loader *loader, const struct node *node, void *slot);

/* A table ends with a zeroed key. Keys are read in the table's order, whatever the file's. */
struct key {
    const char *name;
    value_reader *read;
    size_t offset; /* of the slot in the struct */
};

#define reject(loader, node, ...) fail_at((loader)->error, &(node)->place, __VA_ARGS__)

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

/* The sections. */
value_reader read_secrets;
value_reader read_allow_rules;
value_reader read_deny_rules;
value_reader read_upstream;
value_reader read_sandbox;
bool read_flag_rules(struct loader *loader);
void presets_finish(struct loader *loader); /* once all rules are known */
struct secret *secret_add(struct loader *loader, const char *name);

value_reader read_secret_name; /* struct secret * */
value_reader read_auth;        /* struct auth */
const struct credential *credential_intern(struct loader *loader, struct secret *secret,
                                           const struct auth *auth);
