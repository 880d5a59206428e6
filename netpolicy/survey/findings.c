#include "netpolicy/survey/findings.h"

#include "base/file.h"
#include "base/folder.h"
#include "base/system.h"
#include "netpolicy/host/names.h"

#include <fcntl.h>

enum {
    PATIENCE_MS = 1 * MINUTES,
    STAND_IN_SIZE_LIMIT = 1024 * 1024,
};

void findings_add_fact(const struct findings *findings, struct fact fact) {
    struct survey *survey = findings->survey;
    fact.mount = (unsigned)(findings->mount - survey->mounts->user.items);
    facts_add(survey->arena, &survey->facts, fact);
}

struct git_call findings_call_git(const struct findings *findings, const struct checkout *checkout,
                                  const char *const *arguments) {
    struct arena *arena = findings->survey->arena;
    const char **variables = arena_new(arena, 3 * sizeof *variables);
    variables[0] = arena_format(arena, "GIT_DIR=%s", checkout->git_folder);
    variables[1] = arena_format(arena, "GIT_WORK_TREE=%s", checkout->path);
    return (struct git_call){.folder = checkout->path,
                             .arguments = arguments,
                             .variables = variables,
                             .owner = {findings->mount->status.st_uid, findings->mount->status.st_gid},
                             .limit_ms = PATIENCE_MS};
}

static const char *in_checkout(const struct finding *finding) {
    return path_below(finding->checkout->path, finding->path) + 1;
}

static struct slice folder_of(const struct finding *finding) {
    const char *path = in_checkout(finding);
    return (struct slice){path, (size_t)(strrchr(finding->path, '/') - path)};
}

static void mark_ignored_in(struct findings *findings, const struct checkout *checkout) {
    AUTO_BUFFER struct buffer folders = {0};
    vector_each (finding, &findings->items)
        if (finding->checkout == checkout && finding->is_nested && !finding->is_in_ignored_folder)
            buffer_append_format(&folders, "./%.*s%c", SLICE_ARGS(folder_of(finding)), 0);
    if (!buffer_length(&folders))
        return;
    struct git_call call =
        findings_call_git(findings, checkout, GIT_WORDS("check-ignore", "--no-index", "-z", "--stdin"));
    call.input = buffer_slice(&folders);
    AUTO_BUFFER struct buffer output = {0};
    AUTO_TABLE struct table ignored = {0};
    struct error unheeded; /* git fails if nothing is ignored, and covers that stay are the safe choice */
    git_run(&call, &output, &unheeded);
    for (struct slice rest = buffer_slice(&output); rest.length;) {
        struct slice folder = slice_take_until(&rest, 0);
        if (slice_take_prefix(&folder, SLICE("./")) && !table_get(&ignored, NULL, folder))
            table_put(&ignored, NULL, folder, findings);
    }
    vector_each (finding, &findings->items)
        if (finding->checkout == checkout && finding->is_nested &&
            table_get(&ignored, NULL, folder_of(finding)))
            finding->is_in_ignored_folder = true;
}

void findings_mark_ignored(struct findings *findings) {
    vector_each (finding, &findings->items)
        finding->is_in_ignored_folder =
            path_is_in_dependencies(path_below(findings->mount->source, finding->path));
    vector_each (checkout, &findings->checkouts)
        if ((*checkout)->git_folder && git_program())
            mark_ignored_in(findings, *checkout);
}

struct indexed {
    struct finding *file;
    struct slice staged; /* the object's id */
};
typedef VECTOR(struct indexed) indexed_vector;

/* Each answer of `git cat-file --batch` is "ID TYPE SIZE", the content and a line's end; or ends in "
 * missing". */
static bool take_committed(struct findings *findings, const struct checkout *checkout,
                           const indexed_vector *files, struct error *error) {
    struct git_call call = findings_call_git(findings, checkout, GIT_WORDS("cat-file", "--batch"));
    AUTO_BUFFER struct buffer names = {0};
    AUTO_BUFFER struct buffer output = {0};
    vector_each (indexed, files)
        buffer_append_format(&names, "HEAD:%s\n", in_checkout(indexed->file));
    call.input = buffer_slice(&names);
    if (!git_run(&call, &output, error))
        return false;
    struct slice rest = buffer_slice(&output);
    vector_each (indexed, files) {
        struct finding *file = indexed->file;
        struct slice head = slice_take_until(&rest, '\n');
        uint64_t size = 0;
        file->is_tracked = !slice_ends_with(head, SLICE(" missing"));
        if (!slice_equals(slice_take_until(&head, ' '), indexed->staged))
            notices_add(findings->survey->notices, NOTICE_CHANGED, file->path,
                        "git in the sandbox could read what you have staged of it");
        if (!file->is_tracked)
            continue;
        slice_take_until(&head, ' ');
        if (!slice_to_number(head, STAND_IN_SIZE_LIMIT, &size) || size >= rest.length)
            return fail(error, "git's copy of %s is larger than 1 MiB", file->path);
        file->committed = (struct slice){arena_copy(findings->survey->arena, rest.data, size), size};
        rest = slice_skip(rest, size + 1);
    }
    return true;
}

static bool mark_tracked_in(struct findings *findings, const struct checkout *checkout, struct error *error) {
    AUTO_ARENA struct arena arena = {0};
    AUTO_TABLE struct table candidates = {0};
    vector_each (finding, &findings->items)
        if (finding->checkout == checkout && finding->kind == FOUND_ENV_FILE && finding->type == DT_REG &&
            !strpbrk(finding->path, "\r\n"))
            table_put(&candidates, NULL, slice_of(in_checkout(finding)), finding);
    if (!candidates.count || !folder_has(AT_FDCWD, path_absolute(&arena, checkout->git_folder, "index")))
        return true;
    struct git_call call =
        findings_call_git(findings, checkout, GIT_WORDS("ls-files", "--stage", "-z", "--", ":(icase)*.env*"));
    AUTO_BUFFER struct buffer listing = {0};
    indexed_vector files = {0};
    if (!git_run(&call, &listing, error))
        return false;
    for (struct slice rest = buffer_slice(&listing); rest.length;) {
        struct slice path = slice_take_until(&rest, 0);
        struct slice entry = slice_take_until(&path, '\t');
        struct finding *file = table_get(&candidates, NULL, path);
        if (!file || !slice_equals(slice_first(slice_take_until(&entry, ' '), 3), SLICE("100")))
            continue;
        table_remove(&candidates, NULL, path); /* in a conflict, it is listed again */
        vector_push(&arena, &files, ((struct indexed){file, slice_take_until(&entry, ' ')}));
    }
    return !files.count || take_committed(findings, checkout, &files, error);
}

/* A failure matters only where the sandbox can commit, since only there could it commit the empty stand-in
 * for a tracked file. */
bool findings_mark_tracked(struct findings *findings, struct error *error) {
    bool can_commit = findings->mount->kind == MOUNT_WRITABLE || findings->mount->is_copied;
    vector_each (checkout, &findings->checkouts)
        if ((*checkout)->git_folder && git_program() && !mark_tracked_in(findings, *checkout, error) &&
            can_commit)
            return fail_within(error, "cannot tell which .env files are committed in %s", (*checkout)->path);
    return true;
}
