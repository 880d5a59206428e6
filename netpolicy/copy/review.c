#include "netpolicy/copy/review.h"

#include "base/folder.h"
#include "netpolicy/copy/guarded.h"
#include "netpolicy/copy/history.h"
#include "netpolicy/copy/ignored.h"

#include <fcntl.h>
#include <limits.h>

struct scan {
    struct review *review;
    size_t next; /* in the manifest, which is in the order of the walk */
};

/* A file whose first content was not kept is still on the host, unless it has changed there too. */
static bool is_only_touched(const struct copy *copy, const struct tree_node *before,
                            const struct tree_node *after) {
    if (before->stamp.size != after->stamp.size)
        return false;
    struct content base = copy_base(copy, before);
    struct stamp source;
    AUTO_CLOSE int original = -1;
    if (!before->has_base && tree_stamp(copy->sources, before->path, &source) &&
        stamp_matches(&before->source, &source))
        original = content_open(copy->sources, before->path, &base);
    struct content now;
    AUTO_CLOSE int file = content_open(copy->trees, after->path, &now);
    return file >= 0 && (before->has_base || original >= 0) && content_matches(&base, &now);
}

static void add_change(struct review *review, const struct tree_node *before, const struct tree_node *after) {
    struct arena *arena = &review->copy->arena;
    const struct tree_node *node = after ? after : before;
    struct change change = {.path = node->path, .before = before, .is_folder = S_ISDIR(node->stamp.mode)};
    if (after)
        change.after = memcpy(arena_new(arena, sizeof *after), after, sizeof *after);
    vector_push(arena, &review->changes, change);
}

static void compare(struct review *review, const struct tree_node *before, const struct tree_node *after) {
    if (!before->stamp.mode) {
        /* An empty file in place of a hidden one is only the mount point that was made when the user mounted
         * that file by name. */
        if (!before->is_hidden || after->stamp.size)
            add_change(review, NULL, after);
    } else if (S_ISDIR(before->stamp.mode) != S_ISDIR(after->stamp.mode)) {
        add_change(review, before, NULL);
        add_change(review, NULL, after);
    } else if (!S_ISDIR(after->stamp.mode) && !stamp_matches(&before->stamp, &after->stamp) &&
               !is_only_touched(review->copy, before, after)) {
        add_change(review, before, after);
    }
}

/* Returns the manifest's node for the path, or NULL. The nodes that it passes on the way were deleted. With
 * no path, it passes all that remain. */
static const struct tree_node *advance_to(struct scan *scan, const char *path) {
    const node_vector *manifest = &scan->review->copy->manifest;
    for (int order = 0; scan->next < manifest->count &&
                        (order = path ? tree_compare(manifest->items[scan->next].path, path) : -1) <= 0;) {
        const struct tree_node *node = &manifest->items[scan->next++];
        if (order == 0)
            return node;
        if (node->stamp.mode)
            add_change(scan->review, node, NULL);
    }
    return NULL;
}

/* A repository that the sandbox moved, or cloned from one of ours, borrows objects from a path that the host
 * does not have. */
static bool note_if_borrowing(struct review *review, const char *git) {
    struct copy *copy = review->copy;
    AUTO_FREE char *path = memory_format("%s/objects/info", git);
    AUTO_CLOSE int info = tree_open(copy->trees, path, O_PATH | O_DIRECTORY, 0);
    AUTO_BUFFER struct buffer alternates = {0};
    if (info < 0 || !folder_read_file(info, "alternates", PATH_MAX, &alternates))
        return false;
    vector_each (history, &review->histories) {
        AUTO_FREE char *lent = memory_format(COPY_BORROWED_INSIDE "/%td/objects",
                                             history->repository - copy->repositories.items);
        if (!strstr(buffer_string(&alternates), lent))
            continue;
        history->remark =
            arena_format(&copy->arena,
                         "the sandbox moved or cloned the repository to %s, which does not come, nor do "
                         "commits that are only "
                         "there; to get them, go on with --name %s and move it back or fetch from it",
                         copy_shown_path(copy, git), copy->name);
        return true;
    }
    return false;
}

static bool is_our_git_folder(struct review *review, const char *path) {
    if (strcmp(tree_name(path), ".git") != 0)
        return false;
    vector_each (history, &review->histories)
        if (slice_equals(tree_parent(path), slice_of(history->repository->path)))
            return true;
    return note_if_borrowing(review, path);
}

static enum tree_verdict judge(void *context, struct tree_node *node, struct error *error) {
    struct scan *scan = context;
    struct review *review = scan->review;
    if (is_our_git_folder(review, node->path))
        return TREE_DROP;
    if (!S_ISDIR(node->stamp.mode) && !S_ISREG(node->stamp.mode) && !S_ISLNK(node->stamp.mode)) {
        review->special_count++;
        return TREE_DROP;
    }
    const struct tree_node *before = advance_to(scan, node->path);
    if (before)
        compare(review, before, node);
    else
        add_change(review, NULL, node);
    return S_ISDIR(node->stamp.mode) || strcmp(tree_name(node->path), "HEAD") == 0 ? TREE_KEEP : TREE_DROP;
}

const struct tree_node *review_find_hidden(const struct review *review, const char *path) {
    const struct tree_node *node = NULL;
    for (size_t end = 1; !node && path[end - 1]; end++)
        if (!path[end] || path[end] == '/')
            node = table_get(&review->hidden, NULL, (struct slice){path, end});
    return node;
}

static bool is_sparse(struct copy *copy, const struct repository *repository) {
    struct stamp rules;
    return tree_stamp(copy->trees,
                      arena_format(&copy->arena, "%s/.git/info/sparse-checkout", repository->path), &rules) &&
           rules.mode;
}

/* A file that was committed and then put back differs from the commit, though not from the manifest. */
static void add_taken_back(struct review *review, const struct history *history) {
    bool may_lack_files = is_sparse(review->copy, history->repository);
    AUTO_TABLE struct table changed = {0};
    vector_each (change, &review->changes)
        if (!change->is_folder && table_get(&review->edits, history, slice_of(change->path)))
            table_put(&changed, NULL, slice_of(change->path), change);
    vector_each (edit, &history->edits) {
        const struct tree_node *node = tree_find(&review->copy->manifest, edit->path);
        node = node && node->stamp.mode ? node : NULL;
        bool is_submodule =
            edit->content.mode && !S_ISREG(edit->content.mode) && !S_ISLNK(edit->content.mode);
        if (table_get(&changed, NULL, slice_of(edit->path)) || is_submodule ||
            (node ? S_ISDIR(node->stamp.mode) : may_lack_files) || review_find_hidden(review, edit->path) ||
            copy_find_repository(review->copy, edit->path) != history->repository)
            continue;
        table_put(&changed, NULL, slice_of(edit->path), edit);
        vector_push(
            &review->copy->arena, &review->changes,
            ((struct change){.path = edit->path, .before = node, .after = node, .is_taken_back = true}));
    }
}

/* Drops a candidate that matches its commit. That was an uncommitted change of the user's, which the sandbox
 * committed as it was. */
static void keep_only_taken_back(struct review *review) {
    size_t count = 0;
    vector_each (change, &review->changes)
        if (!change->is_taken_back || !change->is_committed)
            review->changes.items[count++] = *change;
    review->changes.count = count;
}

static void describe_changes(struct review *review) {
    AUTO_TABLE struct table parents = {0};
    vector_each (node, &review->copy->manifest)
        if (node->is_hidden)
            table_put(&review->hidden, NULL, slice_of(node->path), node);
    vector_each (change, &review->changes)
        table_add(&parents, NULL, tree_parent(change->path), change);
    vector_each (history, &review->histories)
        add_taken_back(review, history);
    vector_each (change, &review->changes) {
        const struct repository *repository = copy_find_repository(review->copy, change->path);
        change->is_implied = change->is_folder && table_get(&parents, NULL, slice_of(change->path));
        change->is_hidden = review_find_hidden(review, change->path);
        change->guarded = guarded_length(review, change->path, change->is_folder);
        vector_each (history, &review->histories)
            if (history->repository == repository)
                change->history = history;
        if (!change->is_folder)
            change->edit = table_get(&review->edits, change->history, slice_of(change->path));
    }
}

bool review_make(struct review *review, struct copy *copy, struct error *error) {
    *review = (struct review){.copy = copy};
    if (!copy_unlock_folders(copy, error))
        return false;
    /* The commits are read first, since a fork costs more once we hold the long list of files. */
    vector_each (repository, &copy->repositories)
        if (!repository->is_above)
            vector_push(&copy->arena, &review->histories, history_read(copy, repository));
    struct scan scan = {.review = review};
    struct tree_reading reading = {.tops = copy->trees,
                                   .top_count = copy->folders.count,
                                   .wants_stamps = true,
                                   .unlocks = true,
                                   .judge = judge,
                                   .context = &scan};
    if (!tree_read(&copy->arena, &reading, &review->nodes, error))
        return fail_within(error, "cannot look through the copy in %s", copy->data_path);
    advance_to(&scan, NULL);
    vector_each (history, &review->histories)
        vector_each (edit, &history->edits)
            table_add(&review->edits, history, slice_of(edit->path), edit);
    if (review_is_empty(review) && !review->edits.count)
        return true;
    guarded_find_obeyed(review);
    describe_changes(review);
    vector_each (history, &review->histories)
        if (!history_compare_files(review, history, error))
            return false;
    keep_only_taken_back(review);
    return ignored_mark(review, error);
}

void review_free(struct review *review) {
    table_free(&review->edits);
    table_free(&review->hidden);
    vector_each (history, &review->histories)
        descriptor_close(&history->blobs);
}

bool review_is_empty(const struct review *review) {
    vector_each (history, &review->histories)
        if (history->problem || history->remark || history->tips.count)
            return false;
    return !review->changes.count;
}
