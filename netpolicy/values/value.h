/* Settings as a tree, whether they were written in JSON or in TOML. */
#pragma once

#include "base/memory.h"
#include "conf/loading/document.h"

enum {
    VALUE_DEPTH_LIMIT = 64
};

enum value_kind {
    VALUE_MAP,
    VALUE_LIST,
    VALUE_TEXT,
    VALUE_BARE, /* a number, a truth value, a date or null, as it was spelt */
};

typedef VECTOR(struct value *) value_vector;

struct value {
    enum value_kind kind;
    const char *key; /* in a map */
    const char *text;
    value_vector items;
};

struct value *value_new(struct arena *arena, enum value_kind kind, const char *text);
/* `key` is NULL in a list. Returns `item`. */
struct value *value_add(struct arena *arena, struct value *parent, const char *key, struct value *item);

/* These take any value or NULL, and find nothing unless it is a map. Of two equal keys the last counts. */
struct value *value_get(const struct value *map, const char *key);
const char *value_get_text(const struct value *map, const char *key);
void value_remove(struct value *map, const char *key);

struct value *value_put(struct arena *arena, struct value *map, const char *key, struct value *item);
void value_put_text(struct arena *arena, struct value *map, const char *key, const char *text);
/* The member, which is made anew unless it is of this kind. */
struct value *value_ensure(struct arena *arena, struct value *map, const char *key, enum value_kind kind);

/* Adds the members of `more` at every depth. Where both have a plain value or a list, `map` keeps its own
 * unless `replaces`. */
void value_merge(struct arena *arena, struct value *map, const struct value *more, bool replaces);

/* YAML's true, false and whole numbers become bare values. */
struct value *value_from_node(struct arena *arena, const struct node *node);
