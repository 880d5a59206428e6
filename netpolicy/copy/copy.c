#include "netpolicy/copy/copy.h"

#include "base/file.h"
#include "base/folder.h"
#include "base/system.h"
#include "netpolicy/host/owner.h"

#include <fcntl.h>
#include <grp.h>
#include <unistd.h>

void copy_init(struct copy *copy) {
    *copy = (struct copy){.lock = -1, .data = -1, .bases = -1, .is_root = privilege_is_root()};
    for (size_t i = 0; i < TREE_TOP_LIMIT; i++)
        copy->sources[i] = copy->trees[i] = -1;
}

void copy_free(struct copy *copy) {
    copy_remove_scratch(copy);
    copy_act_as_caller(copy);
    for (size_t i = 0; i < TREE_TOP_LIMIT; i++) {
        descriptor_close(&copy->sources[i]);
        descriptor_close(&copy->trees[i]);
    }
    descriptor_close(&copy->bases);
    descriptor_close(&copy->data);
    descriptor_close(&copy->lock);
    arena_free(&copy->arena);
}

void copy_act_as_owner(const struct copy *copy) {
    if (!copy->is_root)
        return;
    setgroups(0, NULL);
    owner_act_as(copy->owner);
}

void copy_act_as_caller(const struct copy *copy) {
    if (copy->is_root)
        owner_act_as_root();
}

bool copy_unlock_folders(struct copy *copy, struct error *error) {
    for (size_t i = 0; i < copy->folders.count; i++) {
        const char *name = arena_format(&copy->arena, "%zu", i);
        struct stat status;
        if (fstatat(copy->data, name, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
            ((status.st_mode & 0500) != 0500 &&
             fchmodat(copy->data, name, (status.st_mode & 0777) | 0500, AT_SYMLINK_NOFOLLOW) < 0))
            return fail(error, "cannot open %s/%s: %m", copy->data_path, name);
    }
    return true;
}

bool copy_open_folders(struct copy *copy, struct error *error) {
    if (!copy_unlock_folders(copy, error))
        return false;
    AUTO_CLOSE int root = open("/", O_PATH | O_CLOEXEC);
    for (size_t i = 0; i < copy->folders.count; i++) {
        /* The folders above it may be closed to its owner. */
        copy_act_as_caller(copy);
        copy->sources[i] = folder_open_below(root, copy->folders.items[i].source, O_PATH | O_DIRECTORY, 0);
        copy_act_as_owner(copy);
        const char *name = arena_format(&copy->arena, "%zu", i);
        if ((copy->trees[i] = folder_open(copy->data, name)) < 0)
            return fail(error, "cannot open %s/%s: %m", copy->data_path, name);
    }
    copy->bases = openat(copy->data, "bases", O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    return copy->bases >= 0 || fail(error, "cannot open %s/bases: %m", copy->data_path);
}

const char *copy_make_scratch(struct copy *copy, const char *name, struct error *error) {
    if (!copy->scratch) {
        char id[13];
        random_hex(id, sizeof id - 1);
        copy->scratch = arena_format(&copy->arena, "%s/scratch-%s", copy->data_path, id);
    }
    const char *path = arena_format(&copy->arena, "%s/%s", copy->scratch, name);
    return folder_make(path, 0700, error) ? path : NULL;
}

void copy_remove_scratch(struct copy *copy) {
    if (copy->scratch)
        folder_remove(copy->data, tree_name(copy->scratch));
    copy->scratch = NULL;
}

const char *copy_host_path(struct copy *copy, const char *path) {
    return arena_format(&copy->arena, "%s%s", copy->folders.items[path[0] - '0'].source, path + 1);
}

const char *copy_shown_path(struct copy *copy, const char *path) {
    if (copy->folders.count > 1)
        return copy_host_path(copy, path);
    return path[1] ? path + 2 : ".";
}

struct repository *copy_find_repository(const struct copy *copy, const char *path) {
    struct repository *found = NULL;
    vector_each (repository, &copy->repositories) {
        const char *below = path_below(repository->path, path);
        if (below && below[0])
            found = repository;
    }
    return found;
}

const char *copy_borrowed_path(struct copy *copy, const struct repository *repository) {
    return arena_format(&copy->arena, "%s/borrowed/%td", copy->data_path,
                        repository - copy->repositories.items);
}

struct content copy_base(const struct copy *copy, const struct tree_node *node) {
    if (!node || !node->stamp.mode)
        return (struct content){.file = -1};
    return (struct content){.file = node->has_base ? copy->bases : -1,
                            .offset = node->base,
                            .size = node->stamp.size,
                            .mode = node->stamp.mode};
}
