#include "netpolicy/guards/ref_changes.h"

#include "base/file.h"
#include "base/folder.h"
#include "netpolicy/git/run.h"
#include "netpolicy/guards/history.h"
#include "netpolicy/host/names.h"

#include <fcntl.h>

/* A branch or a tag, with the commits at which the user had it. */
struct ref {
    const char *name;
    string_vector earlier;
    const char *now; /* or NULL */
};

struct refs {
    struct arena arena;
    struct table by_name;
    VECTOR(struct ref *) all;
};

static void take_listing(struct refs *refs, struct slice listing, bool is_earlier) {
    while (listing.length) {
        struct slice name = slice_take_until(&listing, '\n');
        struct slice commit = slice_take_until(&name, ' ');
        struct ref *ref = table_get(&refs->by_name, NULL, name);
        if (!ref && is_earlier && slice_is_word(commit, "")) {
            ref = arena_new(&refs->arena, sizeof *ref);
            ref->name = arena_copy(&refs->arena, name.data, name.length);
            table_put(&refs->by_name, NULL, name, ref);
            vector_push(&refs->arena, &refs->all, ref);
        }
        if (ref && is_earlier)
            vector_push(&refs->arena, &ref->earlier, arena_copy(&refs->arena, commit.data, commit.length));
        else if (ref)
            ref->now = arena_copy(&refs->arena, commit.data, commit.length);
    }
}

/* The newest commit that the branch no longer has, or NULL. */
static const char *find_lost(struct arena *arena, const char *git_folder, const struct ref *branch) {
    AUTO_BUFFER struct buffer range = {0};
    AUTO_BUFFER struct buffer lost = {0};
    vector_each (commit, &branch->earlier)
        if (strcmp(*commit, branch->now) != 0)
            buffer_append_format(&range, "%s\n", *commit);
    if (!buffer_length(&range))
        return NULL;
    buffer_append_format(&range, "^%s\n", branch->now);
    if (history_ask(git_folder, GIT_WORDS("rev-list", "--stdin", "--topo-order", "-1"), buffer_slice(&range),
                    &lost) != 0)
        return branch->earlier.items[0];
    return buffer_length(&lost) ? arena_copy(arena, buffer_slice(&lost).data, buffer_length(&lost) - 1)
                                : NULL;
}

static bool is_still_stashed(const char *git_folder, const char *commit) {
    AUTO_BUFFER struct buffer stashes = {0};
    history_ask(git_folder, GIT_WORDS("rev-list", "--walk-reflogs", "refs/stash", "--"), SLICE(""), &stashes);
    return strstr(buffer_string(&stashes), commit) != NULL;
}

/* Only branches, tags, the stash and notes are reported. Git moves and removes other refs as a matter of
 * course. */
static void note_loss(struct arena *arena, const char *git_folder, const struct ref *ref,
                      struct notices *notices) {
    const char *branch = path_below("refs/heads", ref->name);
    const char *tag = path_below("refs/tags", ref->name);
    bool is_stash = strcmp(ref->name, "refs/stash") == 0;
    bool holds_work = is_stash || (!ref->now && path_below("refs/notes", ref->name));
    const char *old =
        branch && ref->now ? find_lost(arena, git_folder, ref) : ref->earlier.items[ref->earlier.count - 1];
    if ((!branch && !tag && !holds_work) || !old ||
        (ref->now && (strcmp(ref->now, old) == 0 || (is_stash && is_still_stashed(git_folder, old)))))
        return;
    const char *what = branch ? arena_format(arena, "the branch %s", branch + 1)
                       : tag  ? arena_format(arena, "the tag %s", tag + 1)
                              : ref->name;
    const char *change = branch ? "rewound or rewritten" : is_stash ? "popped or dropped" : "moved";
    notices_add(notices, NOTICE_CHANGED, git_folder, "%s was %s while the sandbox ran; it was at %s", what,
                ref->now ? change : "deleted", old);
}

/* The gate refuses new refs below refs/replace, but does not see those that are written into packed-refs. */
static void note_replacements(const struct refs *refs, const char *git_folder, struct slice listing,
                              struct notices *notices) {
    while (listing.length) {
        struct slice name = slice_take_until(&listing, '\n');
        slice_take_until(&name, ' ');
        if (slice_equals(slice_first(name, strlen("refs/replace/")), SLICE("refs/replace/")) &&
            !table_get(&refs->by_name, NULL, name))
            notices_add(notices, NOTICE_CHANGED, git_folder,
                        "%.*s is new, and makes git show one object in place of another", SLICE_ARGS(name));
    }
}

/* Lists the range of new commits for `git log --stdin`. The range is empty if no ref has moved. */
static void list_new_commits(const struct refs *refs, struct slice listing, bool trusts_remotes,
                             struct buffer *range) {
    while (listing.length) {
        struct slice name = slice_take_until(&listing, '\n');
        struct slice commit = slice_take_until(&name, ' ');
        const struct ref *ref = table_get(&refs->by_name, NULL, name);
        if ((!ref || !slice_equals(commit, slice_of(ref->earlier.items[0]))) &&
            !(trusts_remotes && slice_take_prefix(&name, SLICE("refs/remotes/"))))
            buffer_append_format(range, "%.*s\n", SLICE_ARGS(commit));
    }
    if (!buffer_length(range))
        return;
    vector_each (ref, &refs->all)
        vector_each (commit, &(*ref)->earlier)
            buffer_append_format(range, "^%s\n", *commit);
}

/* Lists the settings as paths in the repository: the usual names at its top, and any other path that was
 * behind a gate. */
static string_vector find_settings(struct arena *arena, const fact_vector *facts, const char *git_folder) {
    string_vector paths = {0};
    const char *checkout = NULL;
    for (const char *const *name = project_settings; *name; name++)
        vector_push(arena, &paths, *name);
    vector_each (fact, facts)
        if (fact->kind == FACT_CHECKOUT && strcmp(fact->text.data, git_folder) == 0)
            checkout = fact->path;
    vector_each (fact, facts) {
        const char *below =
            checkout && fact->kind == FACT_GATED_SETTINGS ? path_below(checkout, fact->path) : NULL;
        if (below && below[0] && !name_is_project_settings(below + 1) && !strchr(below, '\n'))
            vector_push(arena, &paths, below + 1);
    }
    return paths;
}

static bool has_path_below(struct slice paths, const char *folder) {
    while (paths.length)
        if (path_below(folder, slice_take_until(&paths, 0).data))
            return true;
    return false;
}

/* The gate kept changed settings out of the checkout, but not out of commits. The user is told, since a later
 * run trusts every commit that is there at its launch. */
static void note_committed_settings(const fact_vector *facts, struct refs *refs, const char *git_folder,
                                    struct slice listing, struct notices *notices) {
    AUTO_BUFFER struct buffer input = {0};
    AUTO_BUFFER struct buffer changed = {0};
    bool trusts_remotes = !facts_find(facts, FACT_OWN_REMOTES, git_folder);
    list_new_commits(refs, listing, trusts_remotes, &input);
    if (!buffer_length(&input))
        return;
    string_vector settings = find_settings(&refs->arena, facts, git_folder);
    buffer_append(&input, SLICE("--\n"));
    vector_each (path, &settings)
        buffer_append_format(&input, "%s\n", *path);
    if (history_ask(git_folder,
                    GIT_WORDS("-c", "log.showSignature=false", "-c", "log.follow=false", "log",
                              "--ignore-missing", "--stdin", "--full-history", "--root", "-c", "--no-renames",
                              "--name-only", "-z", "--format=", "--not",
                              trusts_remotes ? "--remotes" : "--root"),
                    buffer_slice(&input), &changed) != 0)
        notices_add(notices, NOTICE_CHANGED, git_folder,
                    "git could not read the new commits; try `git fsck`");
    buffer_append_byte(&changed, 0);
    vector_each (path, &settings)
        if (has_path_below(buffer_slice(&changed), *path))
            notices_add(
                notices, NOTICE_CHANGED, git_folder,
                "new commits change %s, which programs outside obey; read them before you or a later sandbox "
                "check them out, and see `git status` before your next `git commit -a`, which could undo "
                "them",
                *path);
}

static void note_changes_of(const fact_vector *facts, const struct fact *tips, struct notices *notices) {
    AUTO_BUFFER struct buffer listing = {0};
    int status = history_ask(tips->path, GIT_WORDS("show-ref", "--head"), SLICE(""), &listing);
    if (status != 0 && status != 1) {
        notices_add(notices, NOTICE_FAILED, tips->path,
                    "git could not list its branches when the sandbox ended; try `git fsck`");
        return;
    }
    struct refs refs = {0};
    take_listing(&refs, tips->text, true);
    vector_each (fact, facts)
        if (fact->kind == FACT_LATER_TIP && strcmp(fact->path, tips->path) == 0)
            take_listing(&refs, fact->text, true);
    take_listing(&refs, buffer_slice(&listing), false);
    vector_each (ref, &refs.all)
        note_loss(&refs.arena, tips->path, *ref, notices);
    note_replacements(&refs, tips->path, buffer_slice(&listing), notices);
    note_committed_settings(facts, &refs, tips->path, buffer_slice(&listing), notices);
    table_free(&refs.by_name);
    arena_free(&refs.arena);
}

void ref_changes_note(const fact_vector *facts, const char *source, struct notices *notices) {
    vector_each (tips, facts)
        if (tips->kind == FACT_TIPS && !tips->number && path_below(source, tips->path) &&
            folder_has(AT_FDCWD, tips->path))
            note_changes_of(facts, tips, notices);
}
