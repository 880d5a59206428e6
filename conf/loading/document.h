/* A YAML document as a tree that remembers where each node was written. */
#pragma once

#include "base/slice.h"
#include "conf/model/place.h"

enum {
    DOCUMENT_DEPTH_LIMIT = 32
};

enum node_kind {
    NODE_EMPTY,
    NODE_TEXT,
    NODE_LIST,
    NODE_MAPPING,
};

struct node {
    enum node_kind kind;
    struct place place;
    const char *text;
    VECTOR(const struct node *) children; /* for a mapping: key, value, key, value; keys are distinct text */
    size_t expanded_size;                 /* its size with every alias written out */
};

/* Aliases and "<<" merges are resolved. The tree lives in the arena. NULL on error. */
const struct node *document_parse(struct arena *arena, const char *file, struct slice text,
                                  struct error *error);

const struct node *mapping_find(const struct node *mapping, const char *key); /* the key's value, or NULL */
const char *node_as_json(struct arena *arena, const struct node *node); /* every scalar becomes a string */
