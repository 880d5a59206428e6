#include "base/table.h"

#include "base/memory.h"
#include "base/system.h"

#include <stdlib.h>

struct table_entry {
    struct table_entry *next;
    const void *scope;
    void *value;
    uint64_t hash;
    size_t length;
    char key[];
};

static uint64_t mix(uint64_t value) {
    unsigned __int128 product = (unsigned __int128)value * 0x9e3779b97f4a7c15;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

/* The hash is seeded, because a sandbox chooses some keys and could otherwise make them collide. */
static uint64_t hash_key(const struct table *table, const void *scope, struct slice key) {
    uint64_t hash = mix(table->seed ^ (uintptr_t)scope) + key.length;
    uint64_t word = 0;
    for (; key.length >= sizeof word; key = slice_skip(key, sizeof word)) {
        memcpy(&word, key.data, sizeof word);
        hash = mix(hash ^ word);
    }
    word = 0;
    for (size_t i = 0; i < key.length; i++)
        word = word << 8 | (unsigned char)key.data[i];
    return mix(hash ^ word);
}

static struct table_entry **find_link(const struct table *table, const void *scope, struct slice key) {
    if (!table->count)
        return NULL;
    uint64_t hash = hash_key(table, scope, key);
    for (struct table_entry **link = &table->buckets[hash & (table->bucket_count - 1)]; *link;
         link = &(*link)->next) {
        const struct table_entry *entry = *link;
        if (entry->hash == hash && entry->scope == scope &&
            slice_equals(key, (struct slice){entry->key, entry->length}))
            return link;
    }
    return NULL;
}

static void link_entry(struct table *table, struct table_entry *entry) {
    struct table_entry **bucket = &table->buckets[entry->hash & (table->bucket_count - 1)];
    entry->next = *bucket;
    *bucket = entry;
}

static void grow(struct table *table) {
    struct table old = *table;
    if (!old.bucket_count)
        random_fill(&table->seed, sizeof table->seed);
    table->bucket_count = old.bucket_count ? 2 * old.bucket_count : 16;
    table->buckets = memory_new(table->bucket_count * sizeof(struct table_entry *));
    for (size_t i = 0; i < old.bucket_count; i++)
        for (struct table_entry *entry = old.buckets[i], *next = NULL; entry; entry = next) {
            next = entry->next;
            link_entry(table, entry);
        }
    free(old.buckets);
}

void *table_get(const struct table *table, const void *scope, struct slice key) {
    struct table_entry **link = find_link(table, scope, key);
    return link ? (*link)->value : NULL;
}

void table_put(struct table *table, const void *scope, struct slice key, void *value) {
    if (table->count == table->bucket_count)
        grow(table);
    struct table_entry *entry = memory_new(sizeof *entry + key.length);
    entry->scope = scope;
    entry->value = value;
    entry->hash = hash_key(table, scope, key);
    entry->length = key.length;
    if (key.length)
        memcpy(entry->key, key.data, key.length);
    link_entry(table, entry);
    table->count++;
}

bool table_add(struct table *table, const void *scope, struct slice key, void *value) {
    if (table_get(table, scope, key))
        return false;
    table_put(table, scope, key, value);
    return true;
}

void table_remove(struct table *table, const void *scope, struct slice key) {
    struct table_entry **link = find_link(table, scope, key);
    if (!link)
        return;
    struct table_entry *entry = *link;
    *link = entry->next;
    free(entry);
    table->count--;
}

void table_free(struct table *table) {
    for (size_t i = 0; i < table->bucket_count; i++)
        for (struct table_entry *entry = table->buckets[i], *next = NULL; entry; entry = next) {
            next = entry->next;
            free(entry);
        }
    free(table->buckets);
    *table = (struct table){0};
}
