/* Puts checked commits into the user's repository, with git's own commands. */
#include "base/file.h"
#include "base/folder.h"
#include "netpolicy/copy/acceptance.h"
#include "netpolicy/copy/borrow.h"
#include "netpolicy/git/layout.h"

#include <errno.h>
#include <fcntl.h>

/* git-lfs stores what it is given under the hash that it computes itself, so no name is taken on trust. */
static bool transfer_large_files(struct copy *copy, const struct repository *repository,
                                 struct error *error) {
    const char *path = arena_format(&copy->arena, "%s/.git/lfs/objects", repository->path);
    AUTO_CLOSE int folder = tree_open(copy->trees, path, O_RDONLY | O_DIRECTORY, 0);
    if (folder < 0)
        return errno == ENOENT || fail(error, "cannot open %s: %m", copy_shown_path(copy, path));
    node_vector nodes = {0};
    if (!tree_read(&copy->arena, &(struct tree_reading){.tops = &folder, .top_count = 1}, &nodes, error))
        return false;
    const char *common = git_common_folder(&copy->arena, repository->git_folder);
    vector_each (node, &nodes) {
        const char *own = arena_format(&copy->arena, "%s/lfs/objects%s", common, node->path + 1);
        if (!S_ISREG(node->stamp.mode) || folder_has(AT_FDCWD, own))
            continue;
        struct content content;
        AUTO_CLOSE int file = content_open(&folder, node->path, &content);
        if (file < 0)
            return fail(error, "cannot read %s%s: %m", copy_shown_path(copy, path), node->path + 1);
        if (!copy_git_in(copy, repository,
                         (struct git_call){.arguments = GIT_WORDS("lfs", "clean"), .input_file = file}, NULL,
                         error))
            return fail_within(error, "cannot bring the copy's LFS files");
    }
    return true;
}

/* Packing the objects anew proves that none is missing, and restores those that `git gc` has dropped since
 * the copy was made. */
bool transfer_objects(struct acceptance *acceptance, const struct history *history,
                      const struct refs *on_host, struct error *error) {
    struct copy *copy = acceptance->copy;
    const struct repository *repository = history->repository;
    AUTO_BUFFER struct buffer revisions = {0};
    vector_each (tip, &history->tips)
        buffer_append_format(&revisions, "%s\n", tip->object);
    vector_each (tip, &on_host->tips)
        buffer_append_format(&revisions, "^%s\n", tip->object);
    const char *common = git_common_folder(&copy->arena, repository->git_folder);
    const char *pack = path_absolute(&copy->arena, common, "objects/pack/pack");
    struct git_call call = {.arguments = GIT_WORDS("pack-objects", "--revs", "--quiet", "--non-empty",
                                                   "--missing=allow-promisor", pack),
                            .variables = GIT_WORDS(copy_git_alternate(copy, history->incoming)),
                            .input = buffer_slice(&revisions)};
    return (copy_git_in(copy, repository, call, NULL, error) ||
            fail_within(error, "cannot bring the commits")) &&
           transfer_large_files(copy, repository, error) &&
           borrow_more(copy, repository, history->incoming, error);
}

static struct slice take_entry(struct slice *rest) {
    struct slice entry = *rest;
    slice_take_until(rest, 0);
    slice_take_until(rest, 0);
    return slice_first(entry, entry.length - rest->length);
}

/* Unstages what was staged when the copy was made and has since been committed in it, since that would
 * otherwise make read-tree refuse. */
static void unstage_inherited(const struct review *review, const struct history *history, struct slice staged,
                              struct buffer *orders) {
    AUTO_TABLE struct table inherited = {0};
    for (struct slice rest = history->repository->staged; rest.length;)
        table_put(&inherited, NULL, take_entry(&rest), &inherited);
    while (staged.length) {
        struct slice entry = take_entry(&staged);
        bool is_inherited = table_get(&inherited, NULL, entry);
        struct slice line = slice_take_until(&entry, 0);
        struct slice name = slice_take_until(&entry, 0);
        AUTO_FREE char *path = memory_format("%s/%.*s", history->repository->path, SLICE_ARGS(name));
        if (!is_inherited || !table_get(&review->edits, history, slice_of(path)))
            continue;
        struct slice mode = slice_take_word(&line, ": ");
        slice_take_word(&line, " ");
        struct slice object = slice_take_word(&line, " ");
        buffer_append_format(orders, "%.*s %.*s\t%.*s", SLICE_ARGS(mode), SLICE_ARGS(object),
                             SLICE_ARGS(name));
        buffer_append_byte(orders, 0);
    }
}

bool transfer_index(struct acceptance *acceptance, const struct history *history, struct error *error) {
    struct copy *copy = acceptance->copy;
    const struct repository *repository = history->repository;
    const char *index = journal_draft_index(copy, repository, error);
    if (!index)
        return false;
    const char *start = copy_git_tree(repository, repository->known.head);
    AUTO_BUFFER struct buffer staged = {0};
    AUTO_BUFFER struct buffer orders = {0};
    struct git_call call = {
        .folder = repository->checkout,
        .arguments = GIT_WORDS("diff-index", "--cached", "-z", "--ignore-submodules=none", start, "--"),
        .variables = GIT_WORDS(arena_format(&copy->arena, "GIT_INDEX_FILE=%s", index))};
    if (repository->staged.length && !copy_git_in(copy, repository, call, &staged, error))
        return false;
    unstage_inherited(acceptance->review, history, buffer_slice(&staged), &orders);
    call.arguments = GIT_WORDS("update-index", "-z", "--index-info");
    call.input = buffer_slice(&orders);
    if (call.input.length && !journal_git(copy, repository->git_folder, call, error))
        return false;
    call.arguments = GIT_WORDS("-c", "core.fsync=index", "read-tree", "-m", "-i", "--no-recurse-submodules",
                               start, history->now.head);
    return journal_git(copy, repository->git_folder, call, error) ||
           fail_within(error, "cannot merge the commits with what is staged in %s", repository->checkout);
}
