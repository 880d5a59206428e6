#include "netpolicy/copy/clone.h"

#include "base/file.h"
#include "netpolicy/copy/borrow.h"
#include "netpolicy/copy/refs.h"
#include "netpolicy/copy/restamp.h"
#include "netpolicy/git/layout.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <unistd.h>

/* Reflogs other than the stash's are not copied, since they can quote a URL with its password. Nor are the
 * files of other tools. */
static const char *const common_files[] = {"hooks",     "hooks/*",         "info",       "info/*",
                                           "shallow",   "rr-cache",        "rr-cache/*", "logs",
                                           "logs/refs", "logs/refs/stash", NULL};
static const char *const worktree_files[] = {
    "index",      "sharedindex.*",    "info",        "info/sparse-checkout", "ORIG_HEAD", "MERGE_*",
    "SQUASH_MSG", "CHERRY_PICK_HEAD", "REVERT_HEAD", "REBASE_HEAD",          "rebase-*",  "sequencer*",
    NULL};
static const char *const layout_settings[] = {"core.worktree",
                                              "core.bare",
                                              "extensions.worktreeconfig",
                                              "extensions.refstorage",
                                              "extensions.relativeworktrees",
                                              "lfs.storage"};

static git_config read_settings(struct arena *arena, const char *folder, const char *name) {
    return git_config_read(arena, AT_FDCWD, path_absolute(arena, folder, name));
}

static const char *own_git_folder(struct copy *copy, const struct repository *repository) {
    return arena_format(&copy->arena, "%s/%s/.git", copy->data_path, repository->path);
}

static bool leads_to(struct arena *arena, const char *base, const char *path, const char *wanted) {
    AUTO_FREE char *resolved = path ? realpath(path_absolute(arena, base, path), NULL) : NULL;
    return resolved && strcmp(resolved, wanted) == 0;
}

/* An earlier sandbox could have written a .git file to have some other repository copied. So a git folder
 * outside the copied folder must point back to this checkout, as that of a worktree or a submodule does. */
static bool is_its_own(struct copy *copy, const struct repository *repository, const char *common) {
    struct arena *arena = &copy->arena;
    const char *source = copy->folders.items[repository->path[0] - '0'].source;
    const char *git = repository->git_folder;
    if (path_below(source, git) && path_below(source, common))
        return true;
    if (strcmp(git, common) != 0)
        return strcmp(path_parent(arena, path_parent(arena, git)), common) == 0 &&
               leads_to(arena, git, git_follow_file(arena, git, "gitdir"),
                        path_absolute(arena, repository->checkout, ".git"));
    git_config config = read_settings(arena, git, "config");
    return leads_to(arena, git, git_config_get(&config, "core.worktree"), repository->checkout);
}

bool clone_find(struct copy *copy, const char *path, struct error *error) {
    struct arena *arena = &copy->arena;
    struct repository repository = {.path = path, .checkout = copy_host_path(copy, path)};
    AUTO_FREE char *resolved = realpath(path_absolute(arena, repository.checkout, ".git"), NULL);
    const char *named = git_follow_file(arena, repository.checkout, ".git");
    if (!named && !resolved)
        return fail(error, "%m");
    repository.git_folder = named ? named : arena_format(arena, "%s", resolved);
    const char *common = git_common_folder(arena, repository.git_folder);
    if (!is_its_own(copy, &repository, common))
        return fail(error, "it leads to %s, which does not name this checkout in core.worktree", common);
    git_config config = read_settings(arena, common, "config");
    repository.is_sha256 = git_hash_size(&config) == 32;
    if (!refs_read(copy, &repository, NULL, &repository.known, error))
        return false;
    vector_push(arena, &copy->repositories, repository);
    return true;
}

bool clone_find_above(struct copy *copy, const char *path) {
    const char *source = copy_host_path(copy, path);
    AUTO_BUFFER struct buffer output = {0};
    struct error ignored; /* it is then a plain folder, as it is if the checkout ignores all of it */
    if (!copy_git(
            copy, GIT_ON_HOST,
            (struct git_call){.folder = source,
                              .arguments = GIT_WORDS("rev-parse", "--show-toplevel", "--absolute-git-dir")},
            &output, &ignored) ||
        copy_git(copy, GIT_ON_HOST,
                 (struct git_call){.folder = source, .arguments = GIT_WORDS("check-ignore", "-q", source)},
                 NULL, &ignored))
        return false;
    struct slice rest = buffer_slice(&output);
    struct slice top = slice_take_until(&rest, '\n');
    struct repository repository = {.path = path,
                                    .checkout = arena_copy(&copy->arena, top.data, top.length),
                                    .git_folder =
                                        arena_copy(&copy->arena, rest.data, slice_trim(rest).length),
                                    .is_above = true};
    if (!path_below(repository.checkout, source))
        return false;
    vector_push(&copy->arena, &copy->repositories, repository);
    return true;
}

struct transfer {
    const char *const *patterns;
    const char *path; /* of the .git folder in the tree */
    const struct table *hidden;
    int from;
    int to;
};

static bool transfer_file(const struct transfer *transfer, const char *path) {
    unlinkat(transfer->to, path + 2, 0); /* a worktree's own file replaces the common one */
    return content_duplicate(&transfer->from, path, transfer->to, path + 2) || errno == ENOENT ||
           errno == EINVAL;
}

static enum tree_verdict transfer_node(void *context, struct tree_node *node, struct error *error) {
    const struct transfer *transfer = context;
    if (!node->path[1])
        return TREE_KEEP;
    const char *const *pattern = transfer->patterns;
    while (*pattern && fnmatch(*pattern, node->path + 2, 0) != 0)
        pattern++;
    AUTO_FREE char *path = memory_format("%s%s", transfer->path, node->path + 1);
    if (!*pattern || table_get(transfer->hidden, NULL, slice_of(path)) ||
        /* We write to the other paths, and would follow a link. */
        (S_ISLNK(node->stamp.mode) && !path_below("0/hooks", node->path)))
        return TREE_DROP;
    if (S_ISDIR(node->stamp.mode) ? mkdirat(transfer->to, node->path + 2, 0777) == 0 || errno == EEXIST
                                  : transfer_file(transfer, node->path))
        return TREE_KEEP;
    error_set(error, "%s: %m", node->path + 2);
    return TREE_FAIL;
}

static bool transfer_files(struct transfer transfer, const char *source, struct error *error) {
    AUTO_ARENA struct arena arena = {0};
    AUTO_CLOSE int from = transfer.from = folder_open(AT_FDCWD, source);
    node_vector nodes = {0};
    return tree_read(&arena,
                     &(struct tree_reading){
                         .tops = &from, .top_count = 1, .judge = transfer_node, .context = &transfer},
                     &nodes, error) ||
           fail_within(error, "cannot copy from %s", source);
}

static bool write_file(struct arena *arena, const char *folder, const char *name, const char *text,
                       struct error *error) {
    const char *path = path_absolute(arena, folder, name);
    return folder_make_parent(path, 0777, error) && file_write(path, 0666, slice_of(text), error);
}

static bool write_refs(struct arena *arena, const char *git, const struct refs *refs, struct error *error) {
    AUTO_BUFFER struct buffer packed = {0};
    bool has_stash = false;
    vector_each (tip, &refs->tips) {
        bool is_stash = strcmp(tip->name, REFS_STASH) == 0;
        if (tip->target[0]) {
            if (!write_file(arena, git, tip->name, arena_format(arena, "ref: %s\n", tip->target), error))
                return false;
        } else if (strcmp(tip->name, REFS_DETACHED) != 0 && !(is_stash && has_stash)) {
            buffer_append_format(&packed, "%s %s\n", tip->object, tip->name);
        }
        has_stash |= is_stash;
    }
    return write_file(arena, git, "packed-refs", buffer_string(&packed), error) &&
           folder_make(path_absolute(arena, git, "refs/heads"), 0777, error) &&
           folder_make(path_absolute(arena, git, "refs/tags"), 0777, error) &&
           folder_make(path_absolute(arena, git, "objects/pack"), 0777, error);
}

/* This uses the copy's index, since the host's may have changed after it was copied. */
static bool note_staged(struct copy *copy, struct repository *repository, const char *git,
                        struct error *error) {
    AUTO_BUFFER struct buffer staged = {0};
    struct git_call call = {.arguments = GIT_WORDS("diff-index", "--cached", "-z", "--ignore-submodules=none",
                                                   copy_git_tree(repository, repository->known.head), "--"),
                            .variables =
                                GIT_WORDS(arena_format(&copy->arena, "GIT_INDEX_FILE=%s/index", git))};
    if (!copy_git_in(copy, repository, call, &staged, error))
        return false;
    repository->staged = (struct slice){
        arena_copy(&copy->arena, buffer_slice(&staged).data, buffer_length(&staged)), buffer_length(&staged)};
    return true;
}

/* Only the top checkout and its submodules are surely the user's. An earlier sandbox may have made a nested
 * one. */
static bool is_users_own(const struct copy *copy, const struct repository *repository) {
    vector_each (top, &copy->repositories)
        if (!top->path[1] && !top->is_above && path_below(top->git_folder, repository->git_folder))
            return true;
    return false;
}

bool clone_begin(struct copy *copy, struct repository *repository, const struct table *hidden,
                 struct error *error) {
    struct arena *arena = &copy->arena;
    const struct refs *refs = &repository->known;
    const char *git = own_git_folder(copy, repository);
    const char *common = git_common_folder(arena, repository->git_folder);
    const char *head = strcmp(refs->branch, REFS_DETACHED) == 0
                           ? arena_format(arena, "%s\n", refs->head)
                           : arena_format(arena, "ref: %s\n", refs->branch);
    if (!copy_git_make_folder(git, repository->is_sha256, slice_of(head), error) ||
        !write_refs(arena, git, refs, error))
        return false;
    AUTO_CLOSE int to = folder_open(AT_FDCWD, git);
    const char *path = arena_format(arena, "%s/.git", repository->path);
    const char *shallow = path_absolute(arena, copy_borrowed_path(copy, repository), "shallow");
    AUTO_BUFFER struct buffer boundary = {0};
    return transfer_files(
               (struct transfer){.patterns = common_files, .path = path, .hidden = hidden, .to = to}, common,
               error) &&
           transfer_files(
               (struct transfer){.patterns = worktree_files, .path = path, .hidden = hidden, .to = to},
               repository->git_folder, error) &&
           borrow_objects(copy, repository, common, is_users_own(copy, repository), error) &&
           (!folder_read_file(to, "shallow", INT32_MAX, &boundary) ||
            file_write(shallow, 0644, buffer_slice(&boundary), error)) &&
           note_staged(copy, repository, git, error);
}

static void add_settings(struct arena *arena, git_config *kept, git_config config) {
    config = git_config_without_credentials(arena, &config);
    vector_each (setting, &config) {
        bool is_layout = false;
        for (size_t i = 0; i < COUNT_OF(layout_settings); i++)
            is_layout |= git_setting_is(setting, layout_settings[i]);
        if (!is_layout)
            vector_push(arena, kept, *setting);
    }
}

bool clone_finish(struct copy *copy, struct repository *repository, struct error *error) {
    AUTO_ARENA struct arena arena = {0};
    const char *git = own_git_folder(copy, repository);
    git_config config = {0};
    add_settings(&arena, &config,
                 read_settings(&arena, git_common_folder(&arena, repository->git_folder), "config"));
    add_settings(&arena, &config, read_settings(&arena, repository->git_folder, "config.worktree"));
    AUTO_BUFFER struct buffer text = {0};
    git_config_write(&config, &text);
    repository->settings = arena_format(&copy->arena, "%s", buffer_string(&text));
    return restamp_index(copy, repository, git, error) &&
           write_file(&arena, git, "config", repository->settings, error) &&
           write_file(&arena, git, "objects/info/alternates",
                      arena_format(&arena, COPY_BORROWED_INSIDE "/%td/objects\n",
                                   repository - copy->repositories.items),
                      error);
}
