#include "netpolicy/values/value.h"

#include "base/slice.h"

struct value *value_new(struct arena *arena, enum value_kind kind, const char *text) {
    struct value *value = arena_new(arena, sizeof *value);
    *value = (struct value){.kind = kind, .text = text};
    return value;
}

struct value *value_add(struct arena *arena, struct value *parent, const char *key, struct value *item) {
    item->key = key;
    vector_push(arena, &parent->items, item);
    return item;
}

struct value *value_get(const struct value *map, const char *key) {
    for (size_t i = map && map->kind == VALUE_MAP ? map->items.count : 0; i > 0; i--)
        if (strcmp(map->items.items[i - 1]->key, key) == 0)
            return map->items.items[i - 1];
    return NULL;
}

const char *value_get_text(const struct value *map, const char *key) {
    const struct value *member = value_get(map, key);
    return member && member->kind == VALUE_TEXT ? member->text : NULL;
}

void value_remove(struct value *map, const char *key) {
    if (!map || map->kind != VALUE_MAP)
        return;
    size_t count = 0;
    vector_each (member, &map->items)
        if (strcmp((*member)->key, key) != 0)
            map->items.items[count++] = *member;
    map->items.count = count;
}

struct value *value_put(struct arena *arena, struct value *map, const char *key, struct value *item) {
    struct value *member = value_get(map, key);
    if (!member)
        return value_add(arena, map, key, item);
    *member = *item;
    member->key = key;
    return member;
}

void value_put_text(struct arena *arena, struct value *map, const char *key, const char *text) {
    value_put(arena, map, key, value_new(arena, VALUE_TEXT, text));
}

struct value *value_ensure(struct arena *arena, struct value *map, const char *key, enum value_kind kind) {
    struct value *member = value_get(map, key);
    return member && member->kind == kind ? member : value_put(arena, map, key, value_new(arena, kind, NULL));
}

void value_merge(struct arena *arena, struct value *map, const struct value *more, bool replaces) {
    vector_each (item, &more->items) {
        struct value *own = value_get(map, (*item)->key);
        if (own && own->kind == VALUE_MAP && (*item)->kind == VALUE_MAP)
            value_merge(arena, own, *item, replaces);
        else if (!own || replaces)
            value_put(arena, map, (*item)->key, *item);
    }
}

static bool is_bare(const char *text) {
    uint64_t number = 0;
    return strcmp(text, "true") == 0 || strcmp(text, "false") == 0 ||
           (slice_to_number(slice_of(text), INT32_MAX, &number) && (text[0] != '0' || !text[1]));
}

struct value *value_from_node(struct arena *arena, const struct node *node) {
    if (node->kind == NODE_TEXT)
        return value_new(arena, is_bare(node->text) ? VALUE_BARE : VALUE_TEXT, node->text);
    bool is_list = node->kind == NODE_LIST;
    struct value *value = value_new(arena, is_list ? VALUE_LIST : VALUE_MAP, NULL);
    for (size_t i = 0; i < node->children.count; i++) {
        const char *key = is_list ? NULL : node->children.items[i++]->text;
        value_add(arena, value, key, value_from_node(arena, node->children.items[i]));
    }
    return value;
}
