#include "netpolicy/copy/history.h"

#include "base/file.h"
#include "base/folder.h"
#include "netpolicy/copy/refs.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    NEW_REF_LIMIT = 10000
};

bool history_git(struct copy *copy, const struct history *history, const char *const *arguments,
                 const char *input, struct buffer *output, struct error *error) {
    return copy_git(
        copy, GIT_IN_SCRATCH,
        (struct git_call){.folder = history->incoming, .arguments = arguments, .input = slice_of(input)},
        output, error);
}

static const char *scratch_name(struct copy *copy, const struct history *history, const char *name) {
    return arena_format(&copy->arena, "%s-%td", name, history->repository - copy->repositories.items);
}

static bool link_into(struct copy *copy, const char *folder, const char *from, const char *name,
                      struct error *error) {
    return symlink(path_absolute(&copy->arena, from, name), path_absolute(&copy->arena, folder, name)) == 0 ||
           fail(error, "cannot write in %s: %m", folder);
}

/* Makes a git folder of ours that links to the copy's refs and objects. Landlock keeps git from following a
 * link out of the copy. */
static const char *make_view(struct copy *copy, const struct history *history, int git, struct error *error) {
    static const char *const names[] = {"objects", "refs", "packed-refs", "logs", "worktrees"};
    const struct repository *repository = history->repository;
    AUTO_BUFFER struct buffer head = {0};
    if (!folder_read_file(git, "HEAD", PATH_MAX, &head)) {
        error_set(error, "cannot read its HEAD: %m");
        return NULL;
    }
    const char *view = copy_make_scratch(copy, scratch_name(copy, history, "view"), error);
    const char *own = arena_format(&copy->arena, "%s/%s/.git", copy->data_path, repository->path);
    bool is_made = view && copy_git_make_folder(view, repository->is_sha256, buffer_slice(&head), error) &&
                   link_into(copy, view, copy_borrowed_path(copy, repository), "shallow", error);
    for (size_t i = 0; i < COUNT_OF(names) && is_made; i++)
        is_made = link_into(copy, view, own, names[i], error);
    return is_made ? view : NULL;
}

static void find_new_tips(struct copy *copy, struct history *history) {
    AUTO_TABLE struct table known = {0};
    AUTO_BUFFER struct buffer revisions = {0};
    vector_each (tip, &history->repository->known.tips) {
        AUTO_FREE char *key = memory_format("%s %s", tip->object, tip->name);
        table_add(&known, NULL, slice_of(key), tip);
        buffer_append_format(&revisions, "^%s\n", tip->object);
    }
    vector_each (tip, &history->now.tips) {
        AUTO_FREE char *key = memory_format("%s %s", tip->object, tip->name);
        if (tip->target[0] || path_below("refs/remotes", tip->name) || path_below("refs/bisect", tip->name) ||
            table_get(&known, NULL, slice_of(key)))
            continue;
        vector_push(&copy->arena, &history->tips, *tip);
        buffer_append_format(&revisions, "%s\n", tip->object);
    }
    history->revisions = arena_format(&copy->arena, "%s", buffer_string(&revisions));
}

static int open_scratch_file(struct copy *copy, const struct history *history, const char *name,
                             struct error *error) {
    int file = open(path_absolute(&copy->arena, history->incoming, name),
                    O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (file < 0)
        error_set(error, "cannot write in %s: %m", history->incoming);
    return file;
}

static bool import_objects(struct copy *copy, struct history *history, const char *view,
                           struct error *error) {
    const char *borrowed = copy_borrowed_path(copy, history->repository);
    const char *incoming = history->incoming = copy_git_make_scratch(
        copy, scratch_name(copy, history, "incoming"), history->repository->is_sha256, error);
    AUTO_BUFFER struct buffer alternate = {0};
    copy_git_append_quoted(&alternate, path_absolute(&copy->arena, borrowed, "objects"));
    if (!incoming || !link_into(copy, incoming, borrowed, "shallow", error) ||
        !folder_make(path_absolute(&copy->arena, incoming, "objects/info"), 0700, error) ||
        !file_write(path_absolute(&copy->arena, incoming, "objects/info/alternates"), 0600,
                    buffer_slice(&alternate), error))
        return false;
    AUTO_CLOSE int pack = open_scratch_file(copy, history, "pack", error);
    struct git_call packing = {.folder = view,
                               .arguments =
                                   GIT_WORDS("pack-objects", "--revs", "--stdout", "--quiet", "--window=0"),
                               .variables = GIT_WORDS(copy_git_alternate(copy, borrowed)),
                               .input = slice_of(history->revisions),
                               .output_file = pack};
    struct git_call checking = {.folder = incoming,
                                .arguments = GIT_WORDS("index-pack", "--stdin", "--fsck-objects"),
                                .input_file = pack};
    return pack >= 0 && copy_git(copy, GIT_IN_COPY, packing, NULL, error) && lseek(pack, 0, SEEK_SET) == 0 &&
           copy_git(copy, GIT_IN_SCRATCH, checking, NULL, error);
}

static const char *tree_path(struct copy *copy, const struct history *history, struct slice name) {
    return arena_format(&copy->arena, "%s/%.*s", history->repository->path, SLICE_ARGS(name));
}

static bool list_commits(struct copy *copy, struct history *history, struct error *error) {
    AUTO_BUFFER struct buffer commits = {0};
    AUTO_BUFFER struct buffer paths = {0};
    if (!history_git(copy, history,
                     GIT_WORDS("log", "--stdin", "-z", "--reverse", "--topo-order", "--format=%H %s"),
                     history->revisions, &commits, error) ||
        !history_git(copy, history,
                     GIT_WORDS("log", "--stdin", "-z", "--format=", "--name-only", "--no-renames", "-c"),
                     history->revisions, &paths, error))
        return false;
    for (struct slice rest = buffer_slice(&commits); rest.length;) {
        struct slice subject = slice_take_until(&rest, 0);
        struct slice id = slice_take_until(&subject, ' ');
        vector_push(&copy->arena, &history->commits,
                    ((struct commit){arena_copy(&copy->arena, id.data, id.length),
                                     arena_copy(&copy->arena, subject.data, subject.length)}));
    }
    for (struct slice rest = buffer_slice(&paths); rest.length;) {
        struct slice name = slice_take_until(&rest, 0);
        if (name.length)
            vector_push(&copy->arena, &history->touched, tree_path(copy, history, name));
    }
    return true;
}

/* If the copy's HEAD has no ancestor in common with the starting commit, their difference is not an edit of
 * the user's files, so none is listed. */
static bool list_edits(struct copy *copy, struct history *history, struct error *error) {
    const char *start = history->repository->known.head;
    const char *end = history->now.head;
    AUTO_BUFFER struct buffer output = {0};
    if (!end[0] || strcmp(start, end) == 0 ||
        (start[0] && !history_git(copy, history, GIT_WORDS("merge-base", start, end), NULL, &output, error)))
        return true;
    history->descends = slice_equals(slice_trim(buffer_slice(&output)), slice_of(start));
    history->is_rewound = slice_equals(slice_trim(buffer_slice(&output)), slice_of(end));
    buffer_clear(&output);
    if (!history_git(copy, history,
                     GIT_WORDS("diff-tree", "-r", "-z", copy_git_tree(history->repository, start), end), NULL,
                     &output, error))
        return false;
    for (struct slice rest = buffer_slice(&output); rest.length;) {
        struct slice line = slice_take_until(&rest, 0);
        struct slice words[4]; /* both modes, and both objects */
        for (size_t i = 0; i < COUNT_OF(words); i++)
            words[i] = slice_take_until(&line, ' ');
        struct edit edit = {.path = tree_path(copy, history, slice_take_until(&rest, 0)),
                            .object = arena_copy(&copy->arena, words[3].data, words[3].length),
                            .content = {-1}};
        edit.content.mode = strtoul(arena_copy(&copy->arena, words[1].data, words[1].length), NULL, 8);
        edit.content.mode |= S_ISLNK(edit.content.mode) ? 0777 : 0;
        vector_push(&copy->arena, &history->edits, edit);
    }
    return true;
}

static bool read_git_folder(struct copy *copy, struct history *history, struct error *error) {
    const struct repository *repository = history->repository;
    AUTO_CLOSE int git = tree_open(copy->trees, arena_format(&copy->arena, "%s/.git", repository->path),
                                   O_RDONLY | O_DIRECTORY, 0);
    if (git < 0 && errno != ENOENT)
        return fail(error, "cannot open its .git folder: %m");
    if (git < 0) {
        history->loss = "is gone from its place in the copy, with any new commits; yours stays as it is";
        return true;
    }
    if (!folder_file_equals(git, "config", slice_of(repository->settings)))
        history->loss = "has other settings in the copy, and git's settings and hooks never come";
    if (folder_has(git, "reftable"))
        return fail(error, "its refs were moved into a reftable");
    if (folder_has(git, "modules"))
        history->remark =
            "the sandbox made submodules in .git/modules, and commits that are only there do not come";
    const char *view = make_view(copy, history, git, error);
    if (!view || !refs_read(copy, repository, view, &history->now, error))
        return false;
    find_new_tips(copy, history);
    if (history->tips.count > NEW_REF_LIMIT)
        return fail(error, "it has more than %d new refs", NEW_REF_LIMIT);
    if (!history->tips.count && strcmp(history->now.head, repository->known.head) == 0)
        return true;
    return import_objects(copy, history, view, error) &&
           (!history->tips.count || list_commits(copy, history, error)) && list_edits(copy, history, error);
}

struct history history_read(struct copy *copy, struct repository *repository) {
    const struct history empty = {.repository = repository, .now = {.branch = "", .head = ""}, .blobs = -1};
    struct history history = empty;
    struct error error;
    if (!read_git_folder(copy, &history, &error)) {
        history = empty;
        history.problem = arena_format(&copy->arena, "%s", error.text);
    }
    return history;
}

static bool has_blob(const struct change *change, const struct history *history) {
    return change->history == history && change->edit &&
           (S_ISREG(change->edit->content.mode) || S_ISLNK(change->edit->content.mode));
}

/* git-cat-file(1), "BATCH OUTPUT". */
static bool locate_blob(int blobs, uint64_t *offset, struct content *content) {
    char header[128];
    ssize_t length = pread(blobs, header, sizeof header, (off_t)*offset);
    struct slice rest = {header, length > 0 ? (size_t)length : 0};
    struct slice line = slice_take_until(&rest, '\n');
    content->file = blobs;
    content->offset = *offset + line.length + 1;
    slice_take_until(&line, ' ');
    bool is_blob =
        slice_take_prefix(&line, SLICE("blob ")) && slice_to_number(line, INT64_MAX, &content->size);
    *offset = content->offset + content->size + 1;
    return is_blob;
}

bool history_compare_files(struct review *review, struct history *history, struct error *error) {
    struct copy *copy = review->copy;
    AUTO_BUFFER struct buffer objects = {0};
    vector_each (change, &review->changes)
        if (has_blob(change, history))
            buffer_append_format(&objects, "%s\n", change->edit->object);
    if (buffer_length(&objects) &&
        ((history->blobs = open_scratch_file(copy, history, "blobs", error)) < 0 ||
         !copy_git(copy, GIT_IN_SCRATCH,
                   (struct git_call){.folder = history->incoming,
                                     .arguments = GIT_WORDS("cat-file", "--batch", "--buffer"),
                                     .input = buffer_slice(&objects),
                                     .output_file = history->blobs},
                   NULL, error)))
        return false;
    uint64_t offset = 0;
    vector_each (change, &review->changes) {
        if (change->history != history || !change->edit)
            continue;
        if (has_blob(change, history) && !locate_blob(history->blobs, &offset, &change->edit->content))
            return fail(error, "a commit in the copy lacks the content of %s",
                        copy_shown_path(copy, change->path));
        struct content now = {.file = -1};
        AUTO_CLOSE int file = change->after ? content_open(copy->trees, change->path, &now) : -1;
        change->is_committed = (file >= 0 || !change->after) && content_matches(&change->edit->content, &now);
    }
    return true;
}
