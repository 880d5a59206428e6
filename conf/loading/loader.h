/* Private to conf/: reading a document into structs by tables of keys. */
#pragma once

#include "conf/loading/document.h"
#include "conf/model/policy.h"

struct loader {
    struct policy *policy;
    struct arena *arena;  /* the policy's */
    struct arena scratch; /* for documents and other things that are freed after loading */
    const struct policy_source *source;
    const struct node *root;
    struct policy_layer layer; /* where the text that is being read comes from */
    VECTOR(struct parsed_layer {
        struct policy_layer layer;
        const struct node *root;
    })
    layers;
    struct profile *profile; /* the profile that is being read */
    const char *base;        /* its name or, for a twin or one with grants, that of the profile in the file */

    VECTOR(struct problem {
        unsigned line;
        const char *text;
    })
    problems;
    struct presets_in_use *presets; /* those of `profile`; opaque outside conf/presets/ */
    struct table seen;              /* what has been met already, with a scope for each kind of thing */
    struct error *error;
};

/* Reads a node into `slot`, the variable that takes the value. On error it sets the loader's error. */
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

/* A table ends with a zeroed key. Keys are read in the table's order, whatever the file's. */
struct key {
    const char *name;
    value_reader *read;        /* NULL if it is read elsewhere */
    size_t offset;             /* of the slot in the struct */
    const struct shape *shape; /* NULL for text */
};

#define reject(loader, node, ...) fail_at((loader)->error, &(node)->place, __VA_ARGS__)

/* Moves the error that a reader has just set to `problems`, so that reading can go on and find more. Returns
 * `is_read`. */
bool keep_going(struct loader *loader, bool is_read);
/* Copies both texts. A repeat is dropped. */
void loader_add_note(struct loader *loader, const char *subject, const char *text);
/* Like spelling_suggest(), but returns "" once there are too many errors to show another. */
const char *suggest(struct loader *loader, const char *word, const char *const *words);

/* An empty node is an empty mapping. `what` is for messages, such as "a rule". */
bool read_mapping(struct loader *loader, const struct node *node, const char *what, const struct key *keys,
                  void *target);
/* Calls `read` for each item. An empty node has no items, and any other node that is not a list counts as a
 * single item. */
bool read_each(struct loader *loader, const struct node *node, value_reader *read, void *slot);
/* Joins the words, which end with NULL, with commas. */
const char *join_words(struct loader *loader, const char *const *words);

/* Frees all that loading needed, and nothing of the policy. */
void loader_free(struct loader *loader);
