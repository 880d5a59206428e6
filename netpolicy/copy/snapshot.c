#include "netpolicy/copy/snapshot.h"

#include "base/file.h"
#include "netpolicy/copy/clone.h"
#include "netpolicy/copy/duplicate.h"
#include "netpolicy/copy/git.h"
#include "netpolicy/copy/manifest.h"

#include <fcntl.h>
#include <unistd.h>

struct snapshot {
    struct copy *copy;
    struct notices *notices;
    struct table hidden; /* the cover for each hidden path */
    struct table ignored;
    struct stat store;
};

static bool note_ignored(struct snapshot *snapshot, const struct repository *repository,
                         struct error *error) {
    struct copy *copy = snapshot->copy;
    AUTO_BUFFER struct buffer output = {0};
    struct git_call call = {
        .folder = copy_host_path(copy, repository->path),
        .arguments =
            GIT_WORDS("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"),
        .variables = GIT_WORDS(arena_format(&copy->arena, "GIT_WORK_TREE=%s", repository->checkout))};
    if (!copy_git_in(copy, repository, call, &output, error))
        return false;
    for (struct slice rest = buffer_slice(&output); rest.length;) {
        struct slice name = slice_take_until(&rest, 0);
        name.length -= slice_ends_with(name, SLICE("/"));
        AUTO_FREE char *path = memory_format("%s/%.*s", repository->path, SLICE_ARGS(name));
        table_add(&snapshot->ignored, NULL, slice_of(path), snapshot);
    }
    return true;
}

static bool look_for_repository(struct snapshot *snapshot, int folder, const char *path,
                                struct error *error) {
    static struct cover left_out;
    struct copy *copy = snapshot->copy;
    bool is_found = false;
    if (faccessat(folder, ".git", F_OK, AT_EACCESS | AT_SYMLINK_NOFOLLOW) == 0) {
        const char *git = arena_format(&copy->arena, "%s/.git", path);
        if (table_get(&snapshot->hidden, NULL, slice_of(git)))
            return true;
        if (!(is_found = clone_find(copy, path, error))) {
            notices_add(snapshot->notices, NOTICE_HIDDEN, copy_host_path(copy, git), "was not copied: %s",
                        error->text);
            table_add(&snapshot->hidden, NULL, slice_of(git), &left_out);
        }
    } else if (!path[1]) {
        is_found = clone_find_above(copy, path);
    }
    if (!is_found)
        return true;
    struct repository *repository = &copy->repositories.items[copy->repositories.count - 1];
    return (repository->is_above || clone_begin(copy, repository, &snapshot->hidden, error)) &&
           note_ignored(snapshot, repository, error);
}

static enum tree_verdict enter_folder(struct snapshot *snapshot, struct tree_node *node,
                                      struct error *error) {
    struct copy *copy = snapshot->copy;
    AUTO_CLOSE int folder = tree_open(copy->sources, node->path, O_RDONLY | O_DIRECTORY, 0);
    struct stat status;
    if (folder < 0 || fstat(folder, &status) < 0) {
        if (node->path[1] && duplicate_leave_out(node))
            return TREE_PRUNE;
        error_set(error, "cannot read %s: %m", copy_host_path(copy, node->path));
        return TREE_FAIL;
    }
    if (file_is_same(&status, &snapshot->store)) {
        *node = (struct tree_node){.path = node->path, .is_hidden = true};
        return TREE_PRUNE;
    }
    node->source = stamp_from_status(&status);
    if (node->is_ignored)
        table_add(&snapshot->ignored, NULL, slice_of(node->path), snapshot);
    return look_for_repository(snapshot, folder, node->path, error) ? TREE_KEEP : TREE_FAIL;
}

static enum tree_verdict judge(void *context, struct tree_node *node, struct error *error) {
    struct snapshot *snapshot = context;
    mode_t type = (mode_t)node->stamp.mode;
    node->is_ignored = table_get(&snapshot->ignored, NULL, slice_of(node->path)) ||
                       table_get(&snapshot->ignored, NULL, tree_parent(node->path));
    if (table_get(&snapshot->hidden, NULL, slice_of(node->path)) ||
        (!S_ISDIR(type) && !S_ISREG(type) && !S_ISLNK(type))) {
        node->is_hidden = true;
        node->stamp.mode = 0;
        return TREE_PRUNE;
    }
    if (strcmp(tree_name(node->path), ".git") == 0)
        return TREE_DROP;
    return S_ISDIR(type) ? enter_folder(snapshot, node, error) : TREE_KEEP;
}

static bool finish_node(struct snapshot *snapshot, struct tree_node *node, struct error *error) {
    struct copy *copy = snapshot->copy;
    const struct cover *cover = table_get(&snapshot->hidden, NULL, slice_of(node->path));
    if (!cover) {
        notices_add(snapshot->notices, NOTICE_HIDDEN, copy_host_path(copy, node->path),
                    "was not copied, since it is a special file, holds the copies, or cannot be read");
        return true;
    }
    return (!cover->is_tracked && !cover->content.length) ||
           duplicate_stand_in(copy, node, cover->content, error);
}

static bool fill(struct snapshot *snapshot, struct error *error) {
    struct copy *copy = snapshot->copy;
    struct tree_reading reading = {
        .tops = copy->sources, .top_count = copy->folders.count, .judge = judge, .context = snapshot};
    if (!tree_read(&copy->arena, &reading, &copy->manifest, error) || !duplicate_files(copy, error))
        return false;
    vector_each (node, &copy->manifest)
        if (node->is_hidden && !finish_node(snapshot, node, error))
            return false;
    vector_each (repository, &copy->repositories)
        if (!repository->is_above && !clone_finish(copy, repository, error))
            return false;
    return duplicate_finish_folders(copy, error) && manifest_write(copy, MANIFEST, false, error);
}

bool snapshot_take(struct copy *copy, struct mount *const *mounts, struct notices *notices,
                   struct error *error) {
    struct snapshot snapshot = {.copy = copy, .notices = notices};
    if (stat(path_parent(&copy->arena, copy->path), &snapshot.store) < 0)
        return fail(error, "cannot read the folder above %s: %m", copy->path);
    for (size_t i = 0; i < copy->folders.count; i++) {
        struct stat opened;
        if (fstat(copy->sources[i], &opened) < 0 || !file_is_same(&opened, &mounts[i]->status))
            return fail(error, "%s was replaced after it was checked", mounts[i]->source);
    }
    for (size_t i = 0; i < copy->folders.count; i++)
        vector_each (cover, &mounts[i]->covers)
            if (cover->kind == COVER_STAND_IN)
                table_add(&snapshot.hidden, NULL,
                          slice_of(arena_format(&copy->arena, "%zu%s", i, cover->path)), cover);
    bool is_taken = fill(&snapshot, error);
    table_free(&snapshot.hidden);
    table_free(&snapshot.ignored);
    return is_taken;
}
