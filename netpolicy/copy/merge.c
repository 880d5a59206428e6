/* Merges each changed file with what the user has done to it meanwhile. */
#include "base/file.h"
#include "base/folder.h"
#include "netpolicy/copy/acceptance.h"
#include "netpolicy/host/names.h"

#include <fcntl.h>
#include <unistd.h>

struct merge {
    struct acceptance *acceptance;
    struct copy *copy;
    struct table removed; /* paths */
    struct table counts;  /* for each folder, how many of its entries are removed */
    struct table folders; /* the folders that will exist on the host */
    struct table added;   /* the changes that add a folder */
    struct error *error;
};

struct versions {
    struct stamp on_host;
    struct content base;
    struct content ours;
    struct content theirs;
};

static bool conflict(const struct merge *merge, const char *path, const char *reason) {
    struct copy *copy = merge->copy;
    vector_push(&copy->arena, &merge->acceptance->conflicts,
                arena_format(&copy->arena, "%s: %s", copy_shown_path(copy, path), reason));
    return true;
}

static bool bring(const struct merge *merge, const struct change *change, const struct stamp *old,
                  const struct content *content) {
    struct journal *journal = &merge->acceptance->journal;
    if (!journal_stage(journal, change->path, old, content, merge->error))
        return false;
    *acceptance_outcome(merge->acceptance, change) = (struct outcome){
        .fate = FATE_BROUGHT, .on_host = journal->steps.items[journal->steps.count - 1].staged};
    return true;
}

static bool leave_as_is(const struct merge *merge, const struct change *change, const struct stamp *on_host) {
    *acceptance_outcome(merge->acceptance, change) =
        (struct outcome){.fate = FATE_BROUGHT, .on_host = *on_host};
    return true;
}

/* The host's file as it will be once the planned removals are made. */
static bool look_at_host(const struct merge *merge, const char *path, struct stamp *stamp) {
    *stamp = (struct stamp){0};
    return table_get(&merge->removed, NULL, slice_of(path)) ||
           tree_stamp(merge->copy->sources, path, stamp) ||
           fail(merge->error, "cannot read %s: %m", copy_host_path(merge->copy, path));
}

static bool make_folder(struct merge *merge, struct slice folder) {
    if (folder.length == 1 || table_get(&merge->folders, NULL, folder))
        return true;
    table_put(&merge->folders, NULL, folder, merge);
    const char *path = arena_copy(&merge->copy->arena, folder.data, folder.length);
    const struct change *change = table_get(&merge->added, NULL, folder);
    const struct tree_node *node = tree_find(&merge->acceptance->review->nodes, path);
    struct stamp on_host;
    if (!make_folder(merge, tree_parent(path)) || !look_at_host(merge, path, &on_host))
        return false;
    if (change)
        leave_as_is(merge, change, &on_host);
    if (on_host.mode && change && name_may_mean(tree_name(path), ".git"))
        return conflict(merge, path, "both you and the sandbox made a repository");
    if (on_host.mode)
        return S_ISDIR(on_host.mode) || conflict(merge, path, "it is a folder in the copy, and not here");
    return journal_stage(&merge->acceptance->journal, path, &on_host,
                         &(struct content){.file = -1, .mode = node->stamp.mode | 0700}, merge->error);
}

static bool remove_from_host(struct merge *merge, const struct change *change, const struct stamp *on_host) {
    size_t *count = table_get(&merge->counts, NULL, tree_parent(change->path));
    if (!count)
        table_put(&merge->counts, NULL, tree_parent(change->path),
                  count = arena_new(&merge->copy->arena, sizeof *count));
    ++*count;
    table_put(&merge->removed, NULL, slice_of(change->path), merge);
    return bring(merge, change, on_host, NULL);
}

/* A folder stays if it still holds something of the user's. */
static bool remove_folder(struct merge *merge, const struct change *change) {
    struct stamp on_host;
    if (!look_at_host(merge, change->path, &on_host))
        return false;
    AUTO_ARENA struct arena arena = {0};
    AUTO_CLOSE int folder = tree_open(merge->copy->sources, change->path, O_RDONLY | O_DIRECTORY, 0);
    const size_t *removed = table_get(&merge->counts, NULL, slice_of(change->path));
    entry_vector entries = {0};
    if (folder >= 0 && folder_read(&arena, folder, &entries) && entries.count == (removed ? *removed : 0))
        return remove_from_host(merge, change, &on_host);
    return (change->is_implied && on_host.mode) || leave_as_is(merge, change, &on_host);
}

static bool write_version(const char *folder, const char *name, const struct content *content) {
    AUTO_FREE char *path = memory_format("%s/%s", folder, name);
    unlink(path);
    return content_create(
        &(struct content){
            .file = content->file, .offset = content->offset, .size = content->size, .mode = S_IFREG | 0600},
        AT_FDCWD, path);
}

static bool can_merge(const struct content *content) {
    return S_ISREG(content->mode) && content->file >= 0 && content->size <= CONTENT_TEXT_LIMIT;
}

static bool merge_lines(struct merge *merge, const struct change *change, const struct versions *versions,
                        uint64_t mode) {
    if (!can_merge(&versions->base) || !can_merge(&versions->ours) || !can_merge(&versions->theirs))
        return conflict(merge, change->path,
                        "both you and the sandbox changed it, and it cannot be merged by lines");
    const char *folder = copy_git_make_scratch(merge->copy, "merge", false, merge->error);
    if (!folder)
        return false;
    if (!write_version(folder, "ours", &versions->ours) || !write_version(folder, "base", &versions->base) ||
        !write_version(folder, "theirs", &versions->theirs))
        return fail(merge->error, "cannot write in %s: %m", folder);
    AUTO_BUFFER struct buffer merged = {0};
    struct git_call call = {.folder = folder,
                            .arguments =
                                GIT_WORDS("merge-file", "--stdout", "--quiet", "ours", "base", "theirs")};
    if (!copy_git(merge->copy, GIT_IN_SCRATCH, call, &merged, merge->error))
        return conflict(merge, change->path,
                        buffer_length(&merged)
                            ? "both you and the sandbox changed the same lines"
                            : "both you and the sandbox changed it, and git cannot merge it");
    AUTO_CLOSE int file = descriptor_holding(buffer_slice(&merged));
    return bring(merge, change, &versions->on_host,
                 &(struct content){.file = file, .offset = 0, .size = buffer_length(&merged), .mode = mode});
}

/* The user's mode stays, except for the executable bit if the sandbox changed that. */
static uint64_t merge_modes(const struct versions *versions) {
    uint64_t ours = versions->ours.mode;
    uint64_t theirs = versions->theirs.mode;
    if (!S_ISREG(ours) || !S_ISREG(theirs))
        return theirs | S_IRUSR;
    if (!((versions->base.mode ^ theirs) & S_IXUSR))
        return ours;
    return theirs & S_IXUSR ? ours | (ours & 0444) >> 2 : ours & ~0111U;
}

static bool merge_versions(struct merge *merge, const struct change *change, struct versions *versions) {
    const struct stamp *on_host = &versions->on_host;
    struct content *ours = &versions->ours;
    struct content *theirs = &versions->theirs;
    bool is_untouched = versions->base.mode && versions->base.file < 0 && change->before
                            ? stamp_matches(&change->before->source, on_host)
                            : content_equals(&versions->base, ours);
    if (!theirs->mode)
        return is_untouched ? remove_from_host(merge, change, on_host)
                            : conflict(merge, change->path, "you changed it, and the sandbox deleted it");
    uint64_t mode = merge_modes(versions);
    if (is_untouched) {
        theirs->mode = mode;
        return make_folder(merge, tree_parent(change->path)) && bring(merge, change, on_host, theirs);
    }
    if (!ours->mode)
        return conflict(merge, change->path, "you deleted it, and the sandbox changed it");
    if (S_ISREG(ours->mode) && S_ISREG(theirs->mode) &&
        (content_equals(ours, theirs) || content_equals(&versions->base, theirs))) {
        bool is_same = ours->mode == mode;
        ours->mode = mode;
        return is_same ? leave_as_is(merge, change, on_host) : bring(merge, change, on_host, ours);
    }
    if (!versions->base.mode)
        return conflict(merge, change->path, "both you and the sandbox made it");
    return merge_lines(merge, change, versions, mode);
}

/* Line endings and filters such as LFS make a file differ from its blob, so the user's git hashes the file
 * with the user's settings. */
static bool is_as_committed(struct copy *copy, const int *tops, const struct change *change) {
    const struct edit *edit = change->edit;
    const struct repository *repository = change->history->repository;
    struct content content;
    AUTO_CLOSE int file = content_open(tops, change->path, &content);
    if (file < 0 || !S_ISREG(content.mode) || ((content.mode ^ edit->content.mode) & (S_IFMT | S_IXUSR)))
        return false;
    AUTO_FREE char *path = memory_format("--path=%s", path_below(repository->path, change->path) + 1);
    struct git_call call = {.arguments = GIT_WORDS("hash-object", "--stdin", path), .input_file = file};
    AUTO_BUFFER struct buffer object = {0};
    struct error ignored; /* it then counts as changed, and stays in the copy */
    return copy_git_in(copy, repository, call, &object, &ignored) &&
           slice_equals(slice_trim(buffer_slice(&object)), slice_of(edit->object));
}

static bool merge_file(struct merge *merge, const struct change *change) {
    struct copy *copy = merge->copy;
    struct outcome *outcome = acceptance_outcome(merge->acceptance, change);
    enum landing landing =
        change->edit ? acceptance_arrival(merge->acceptance, change->history)->landing : LANDING_NONE;
    bool is_by_merge = landing == LANDING_ASIDE || landing == LANDING_MERGED;
    bool is_committed = is_by_merge && (change->is_committed || is_as_committed(copy, copy->trees, change));
    /* Git will not merge into a file with uncommitted changes, so these must wait for the commits. */
    if (landing == LANDING_ASIDE || (!is_by_merge && change->is_taken_back)) {
        outcome->fate = is_by_merge && !is_committed ? FATE_AFTER_MERGE : FATE_IN_COMMITS;
        return true;
    }
    if (is_committed)
        return leave_as_is(merge, change, &(struct stamp){0});
    struct versions versions = {.base = is_by_merge ? change->edit->content : copy_base(copy, change->before),
                                .ours = {-1},
                                .theirs = {-1}};
    if (!look_at_host(merge, change->path, &versions.on_host))
        return false;
    uint64_t mode = versions.on_host.mode;
    if (mode && !S_ISREG(mode) && !S_ISLNK(mode))
        return !change->after && S_ISDIR(mode)
                   ? leave_as_is(merge, change, &versions.on_host)
                   : conflict(merge, change->path, "it is a file in the copy, and not here");
    AUTO_CLOSE int ours = mode ? content_open(copy->sources, change->path, &versions.ours) : -1;
    if (mode && ours < 0)
        return fail(merge->error, "cannot read %s: %m", copy_host_path(copy, change->path));
    AUTO_CLOSE int theirs = change->after ? content_open(copy->trees, change->path, &versions.theirs) : -1;
    if (change->after && theirs < 0)
        return fail(merge->error, "cannot read %s in the copy: %m", copy_shown_path(copy, change->path));
    if (content_matches(&versions.ours, &versions.theirs))
        return leave_as_is(merge, change, &versions.on_host);
    if (is_by_merge && is_as_committed(copy, copy->sources, change))
        versions.base = versions.ours;
    return merge_versions(merge, change, &versions);
}

static bool merge_change(struct merge *merge, const struct change *change) {
    if (acceptance_outcome(merge->acceptance, change)->fate != FATE_WANTED)
        return true;
    if (!change->is_folder)
        return merge_file(merge, change);
    if (!change->after)
        return remove_folder(merge, change);
    return change->is_implied || make_folder(merge, slice_of(change->path));
}

/* Removals come first, from the inside out, and so make room for the rest. */
bool merge_plan(struct acceptance *acceptance, struct error *error) {
    struct merge merge = {.acceptance = acceptance, .copy = acceptance->copy, .error = error};
    const struct review *review = acceptance->review;
    bool is_planned = true;
    for (size_t i = review->changes.count; i-- > 0 && is_planned;) {
        struct change *change = &review->changes.items[i];
        if (change->after && change->is_folder)
            table_put(&merge.added, NULL, slice_of(change->path), change);
        is_planned = change->after || merge_change(&merge, change);
    }
    vector_each (change, &review->changes)
        is_planned = is_planned && (!change->after || merge_change(&merge, change));
    table_free(&merge.removed);
    table_free(&merge.counts);
    table_free(&merge.folders);
    table_free(&merge.added);
    return is_planned;
}
