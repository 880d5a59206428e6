#include "netpolicy/copy/tree.h"

#include "base/folder.h"
#include "netpolicy/copy/parallel.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    FOLDERS_AT_ONCE = 512
};

struct listing {
    const struct tree_reading *reading;
    const char *path;
    struct arena arena;
    entry_vector entries;
    struct stamp *stamps;
};

struct stamp stamp_from_status(const struct stat *status) {
    return (struct stamp){
        .mode = status->st_mode,
        .inode = status->st_ino,
        .size = (uint64_t)status->st_size,
        .modified = (uint64_t)status->st_mtim.tv_sec * NANOSECONDS + (uint64_t)status->st_mtim.tv_nsec,
        .changed = (uint64_t)status->st_ctim.tv_sec * NANOSECONDS + (uint64_t)status->st_ctim.tv_nsec};
}

bool stamp_matches(const struct stamp *recorded, const struct stamp *now) {
    return recorded->mode == now->mode && recorded->inode == now->inode && recorded->size == now->size &&
           recorded->modified == now->modified && (!recorded->changed || recorded->changed == now->changed);
}

const char *tree_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : ".";
}

struct slice tree_parent(const char *path) {
    const char *slash = strrchr(path, '/');
    return (struct slice){path, slash ? (size_t)(slash - path) : 0};
}

int tree_open(const int *tops, const char *path, int flags, mode_t mode) {
    return folder_open_below(tops[path[0] - '0'], path + 1, flags, mode);
}

int tree_open_parent(const int *tops, const char *path) {
    AUTO_FREE char *parent = memory_format("%.*s", SLICE_ARGS(tree_parent(path)));
    return tree_open(tops, parent[0] ? parent : path, O_RDONLY | O_DIRECTORY, 0);
}

bool tree_stamp(const int *tops, const char *path, struct stamp *stamp) {
    AUTO_CLOSE int place = tree_open(tops, path, O_PATH, 0);
    struct stat status;
    bool is_there = place >= 0 && fstat(place, &status) == 0;
    *stamp = is_there ? stamp_from_status(&status) : (struct stamp){0};
    return is_there || errno == ENOENT || errno == ENOTDIR || errno == ELOOP;
}

static size_t depth_of(const char *path) {
    size_t depth = 0;
    for (; *path; path++)
        depth += *path == '/';
    return depth;
}

int tree_compare(const char *a, const char *b) {
    for (; *a && *a == *b; a++)
        b++;
    size_t depths[] = {depth_of(a), depth_of(b)};
    if (depths[0] != depths[1])
        return depths[0] < depths[1] ? -1 : 1;
    return (*a == '/' ? 0 : (unsigned char)*a) - (*b == '/' ? 0 : (unsigned char)*b);
}

static int compare_nodes(const void *a, const void *b) {
    return tree_compare(((const struct tree_node *)a)->path, ((const struct tree_node *)b)->path);
}

void tree_sort(node_vector *nodes) {
    if (nodes->count)
        qsort(nodes->items, nodes->count, sizeof *nodes->items, compare_nodes);
}

struct tree_node *tree_find(const node_vector *nodes, const char *path) {
    struct tree_node wanted = {.path = path};
    return nodes->count ? bsearch(&wanted, nodes->items, nodes->count, sizeof wanted, compare_nodes) : NULL;
}

static bool read_status(const struct tree_reading *reading, int folder, const char *name,
                        struct stat *status) {
    if (fstatat(folder, name, status, AT_SYMLINK_NOFOLLOW) < 0)
        return false;
    mode_t needed = S_ISDIR(status->st_mode) ? S_IRUSR | S_IXUSR : S_IRUSR;
    if (!reading->unlocks || (status->st_mode & needed) == needed)
        return true;
    status->st_mode |= needed;
    return fchmodat(folder, name, status->st_mode & 0777, AT_SYMLINK_NOFOLLOW) == 0;
}

static bool list_folder(void *context, size_t index, struct error *error) {
    struct listing *listing = (struct listing *)context + index;
    entry_vector *entries = &listing->entries;
    AUTO_CLOSE int folder = tree_open(listing->reading->tops, listing->path, O_RDONLY | O_DIRECTORY, 0);
    if (folder < 0 && (errno == ENOENT || errno == ENOTDIR))
        return true;
    if (folder < 0 || !folder_read(&listing->arena, folder, entries))
        return fail(error, "cannot read the folder .%s: %m", listing->path + 1);
    entries_sort(entries);
    struct stamp *stamp = listing->stamps = arena_new(&listing->arena, entries->count * sizeof *stamp);
    vector_each (entry, entries) {
        struct stat status = {.st_mode = DTTOIF(entry->type)};
        if (!listing->reading->wants_stamps || read_status(listing->reading, folder, entry->name, &status))
            *stamp = stamp_from_status(&status);
        else if (errno != ENOENT)
            return fail(error, "cannot read .%s/%s: %m", listing->path + 1, entry->name);
        stamp++;
    }
    return true;
}

struct walk {
    struct arena *arena;
    const struct tree_reading *reading;
    node_vector *nodes;
    string_vector folders;
};

static bool add_node(struct walk *walk, struct tree_node node, struct error *error) {
    const struct tree_reading *reading = walk->reading;
    if (walk->nodes->count == TREE_NODE_LIMIT)
        return fail(error, "it holds more than %d files", TREE_NODE_LIMIT);
    enum tree_verdict verdict = reading->judge ? reading->judge(reading->context, &node, error) : TREE_KEEP;
    if (verdict == TREE_KEEP && S_ISDIR(node.stamp.mode))
        vector_push(walk->arena, &walk->folders, node.path);
    if (verdict == TREE_KEEP || verdict == TREE_PRUNE)
        vector_push(walk->arena, walk->nodes, node);
    return verdict != TREE_FAIL;
}

static bool add_listing(struct walk *walk, const struct listing *listing, struct error *error) {
    size_t length = strlen(listing->path);
    for (size_t i = 0; i < listing->entries.count; i++) {
        const char *name = listing->entries.items[i].name;
        size_t size = length + strlen(name) + 2;
        if (size > TREE_PATH_LIMIT)
            return fail(error, "a path is longer than %d bytes: .%.200s...", TREE_PATH_LIMIT,
                        listing->path + 1);
        char *path = arena_new(walk->arena, size);
        stpcpy(stpcpy(stpcpy(path, listing->path), "/"), name);
        if (listing->stamps[i].mode &&
            !add_node(walk, (struct tree_node){.path = path, .stamp = listing->stamps[i]}, error))
            return false;
    }
    return true;
}

bool tree_read(struct arena *arena, const struct tree_reading *reading, node_vector *nodes,
               struct error *error) {
    struct walk walk = {.arena = arena, .reading = reading, .nodes = nodes};
    bool is_read = true;
    for (size_t i = 0; i < reading->top_count && is_read; i++)
        is_read = add_node(
            &walk, (struct tree_node){.path = arena_format(arena, "%zu", i), .stamp = {S_IFDIR}}, error);
    for (size_t next = 0; next < walk.folders.count && is_read;) {
        struct listing listings[FOLDERS_AT_ONCE];
        size_t count = 0;
        while (count < FOLDERS_AT_ONCE && next < walk.folders.count)
            listings[count++] = (struct listing){.reading = reading, .path = walk.folders.items[next++]};
        is_read = parallel_run(count, list_folder, listings, error);
        for (size_t i = 0; i < count; i++) {
            is_read = is_read && add_listing(&walk, &listings[i], error);
            arena_free(&listings[i].arena);
        }
    }
    return is_read;
}
