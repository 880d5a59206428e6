/* A hash table from (scope, key) to a pointer. It copies keys. A zeroed table is empty.
 * The scope is any pointer, so that one table can hold, say, all the edges of a tree. */
#pragma once

#include "base/slice.h"

struct table {
    struct table_entry **buckets;
    size_t bucket_count;
    size_t count;
    uint64_t seed;
};

void *table_get(const struct table *table, const void *scope, struct slice key);       /* NULL if absent */
void table_put(struct table *table, const void *scope, struct slice key, void *value); /* a new key */
/* False if the key was there already, which then keeps its value. */
bool table_add(struct table *table, const void *scope, struct slice key, void *value);
void table_remove(struct table *table, const void *scope, struct slice key);
void table_free(struct table *table); /* not the values */
#define AUTO_TABLE __attribute__((cleanup(table_free)))
