#include "netpolicy/gate/nodes.h"

#include "base/file.h"

#include <errno.h>
#include <stdlib.h>

enum {
    NODE_LIMIT = 1024 * 1024
};

int nodes_find_place(struct nodes *nodes, const struct node *node, const char *name,
                     struct gate_place *place) {
    char below[PATH_MAX];
    char *start = below + sizeof below - 1;
    *start = 0;
    if (!name) {
        name = node->name;
        node = node->parent;
    }
    for (; name && node != &nodes->root; name = node->name, node = node->parent) {
        size_t length = strlen(name);
        if (length >= (size_t)(start - below))
            return ENAMETOOLONG;
        memcpy(start -= length, name, length);
        *--start = '/';
    }
    uint64_t number = 0;
    if (!name)
        return ESTALE;
    if (!slice_to_number(slice_of(name), nodes->gate->folders.count - 1, &number))
        return ENOENT;
    return place_find(place, nodes->gate, &nodes->gate->folders.items[number], start);
}

static void name_node(struct nodes *nodes, struct node *node, struct node *parent, const char *name) {
    node->parent = parent;
    node->name = memory_format("%s", name);
    parent->references++;
    table_put(&nodes->by_name, parent, slice_of(name), node);
}

static void unname_node(struct nodes *nodes, struct node *node) {
    if (!node || !node->name)
        return;
    struct node *parent = node->parent;
    table_remove(&nodes->by_name, parent, slice_of(node->name));
    free(node->name);
    node->name = NULL;
    node->parent = NULL;
    nodes_forget(nodes, parent, 1);
}

bool node_holds(const struct node *node, const struct stat *status) {
    struct stat held;
    return !node->file.is_view && open_file_status(&node->file, &held) == 0 && file_is_same(&held, status);
}

struct node *nodes_look_up(struct nodes *nodes, struct node *parent, const char *name,
                           const struct stat *status) {
    struct node *node = table_get(&nodes->by_name, parent, slice_of(name));
    if (node && (((node->status.st_mode ^ status->st_mode) & S_IFMT) ||
                 (node->open_count && !node_holds(node, status)))) {
        unname_node(nodes, node);
        node = NULL;
    }
    if (!node && nodes->count == NODE_LIMIT)
        return NULL;
    if (!node) {
        node = memory_new(sizeof *node);
        nodes->count++;
        list_append(&nodes->all, &node->link);
        name_node(nodes, node, parent, name);
    }
    node->references++;
    node->status = *status;
    return node;
}

static void free_node(struct nodes *nodes, struct node *node) {
    if (node->open_count)
        open_file_close(&node->file);
    list_remove(&node->link);
    nodes->count--;
    free(node->name);
    free(node);
}

void nodes_forget(struct nodes *nodes, struct node *node, uint64_t count) {
    if (node == &nodes->root || (node->references -= count))
        return;
    unname_node(nodes, node);
    free_node(nodes, node);
}

void nodes_note_removal(struct nodes *nodes, struct node *parent, const char *name) {
    unname_node(nodes, table_get(&nodes->by_name, parent, slice_of(name)));
}

void nodes_note_rename(struct nodes *nodes, struct node *parent, const char *name, struct node *new_parent,
                       const char *new_name) {
    nodes_note_removal(nodes, new_parent, new_name);
    struct node *node = table_get(&nodes->by_name, parent, slice_of(name));
    unname_node(nodes, node);
    if (node)
        name_node(nodes, node, new_parent, new_name);
}

void nodes_free(struct nodes *nodes) {
    list_each (link, &nodes->all)
        free_node(nodes, CONTAINER_OF(link, struct node, link));
    table_free(&nodes->by_name);
}
