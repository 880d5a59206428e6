#include "netpolicy/guards/history.h"

#include "base/file.h"
#include "base/system.h"
#include "netpolicy/git/checksum.h"
#include "netpolicy/git/layout.h"
#include "netpolicy/git/run.h"

#include <fcntl.h>
#include <sys/wait.h>

enum {
    PATIENCE_MS = 1 * MINUTES
};

/* Returns git's exit status, or -1. */
static int ask(const char *git_folder, const char *const *arguments, struct slice input,
               struct buffer *output) {
    AUTO_FREE char *place = memory_format("GIT_DIR=%s", git_folder);
    struct git_call call = {.folder = "/",
                            .arguments = arguments,
                            .variables = GIT_WORDS(place, "GIT_CONFIG_GLOBAL=/dev/null",
                                                   "GIT_CONFIG_NOSYSTEM=1", "GIT_LITERAL_PATHSPECS=1"),
                            .input = input,
                            .limit_ms = PATIENCE_MS};
    struct git_run run;
    struct error unheeded;
    if (git_start(&run, &call, &unheeded))
        git_finish(&run, output, &unheeded);
    return WIFEXITED(run.capture.status) ? WEXITSTATUS(run.capture.status) : -1;
}

static bool has_blob(const struct fact *tips, bool trusts_remotes, const char *relative,
                     struct slice content) {
    AUTO_BUFFER struct buffer text = {0};
    struct slice first_tip = slice_take_until(&(struct slice){tips->text.data, tips->text.length}, ' ');
    size_t size = first_tip.length == 2 * SHA256_SIZE ? SHA256_SIZE : SHA1_SIZE;
    char hash[SHA256_SIZE];
    char id[2 * SHA256_SIZE + 1];
    buffer_append_format(&text, "blob %zu%c", content.length, 0);
    buffer_append(&text, content);
    checksum_compute(buffer_slice(&text), size, hash);
    hex_encode(id, hash, size);
    if (ask(tips->path, GIT_WORDS("cat-file", "-e", id), SLICE(""), NULL) != 0)
        return false;

    buffer_clear(&text);
    for (struct slice rest = tips->text; rest.length;) {
        struct slice line = slice_take_until(&rest, '\n');
        buffer_append_format(&text, "%.*s\n", (int)(2 * size), line.data);
    }
    AUTO_BUFFER struct buffer found = {0};
    AUTO_FREE char *wanted = memory_format("--find-object=%s", id);
    ask(tips->path,
        GIT_WORDS("-c", "log.showSignature=false", "-c", "log.follow=false", "log",
                  trusts_remotes ? "--remotes" : "--root", "--stdin", "--ignore-missing", "-1",
                  "--full-history", "--root", "--no-renames", "--no-patch", "--format=%H", wanted, "--",
                  relative),
        buffer_slice(&text), &found);
    return buffer_length(&found) > 0;
}

/* A worktree's git folder is below its repository's. */
static const struct fact *find_tips(const fact_vector *facts, const char *git_folder) {
    const struct fact *nearest = NULL;
    vector_each (fact, facts)
        if (fact->kind == FACT_TIPS && path_below(fact->path, git_folder) &&
            (!nearest || strlen(fact->path) > strlen(nearest->path)))
            nearest = fact;
    return nearest;
}

bool history_has(const fact_vector *facts, const char *checkout, const char *path, struct slice content) {
    AUTO_ARENA struct arena arena = {0};
    const struct fact *known = NULL;
    vector_each (fact, facts)
        if (fact->kind == FACT_CHECKOUT && path_below(fact->path, path) &&
            (!known || strlen(fact->path) > strlen(known->path)))
            known = fact;
    const char *git_folder = checkout ? git_follow_file(&arena, checkout, ".git") : NULL;
    const struct fact *tips = git_folder ? find_tips(facts, git_folder) : NULL;
    if (!tips && known) /* a clone of it has the same commits */
        tips = find_tips(facts, known->text.data);
    const char *relative = checkout ? path_below(checkout, path)
                           : known  ? path_below(known->path, path)
                                    : NULL;
    if (!tips || !relative || !relative[0])
        return false;
    /* Git may have checked it out with other line ends than it stores. */
    AUTO_BUFFER struct buffer unix_text = {0};
    for (size_t i = 0; i < content.length; i++)
        if (content.data[i] != '\r' || i + 1 == content.length || content.data[i + 1] != '\n')
            buffer_append_byte(&unix_text, content.data[i]);
    bool trusts_remotes = !facts_find(facts, FACT_OWN_REMOTES, git_common_folder(&arena, tips->path));
    return has_blob(tips, trusts_remotes, relative + 1, content) ||
           (buffer_length(&unix_text) < content.length &&
            has_blob(tips, trusts_remotes, relative + 1, buffer_slice(&unix_text)));
}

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
    if (ask(git_folder, GIT_WORDS("rev-list", "--stdin", "--topo-order", "-1"), buffer_slice(&range),
            &lost) != 0)
        return branch->earlier.items[0];
    return buffer_length(&lost) ? arena_copy(arena, buffer_slice(&lost).data, buffer_length(&lost) - 1)
                                : NULL;
}

/* Git itself moves and removes the other refs as a matter of course. */
static void note_loss(struct arena *arena, const char *git_folder, const struct ref *ref,
                      struct notices *notices) {
    const char *branch = path_below("refs/heads", ref->name);
    const char *tag = path_below("refs/tags", ref->name);
    bool holds_work =
        !ref->now && (path_below("refs/notes", ref->name) || path_below("refs/stash", ref->name));
    const char *old =
        branch && ref->now ? find_lost(arena, git_folder, ref) : ref->earlier.items[ref->earlier.count - 1];
    if ((!branch && !tag && !holds_work) || !old || (ref->now && strcmp(ref->now, old) == 0))
        return;
    const char *what = branch ? arena_format(arena, "the branch %s", branch + 1)
                       : tag  ? arena_format(arena, "the tag %s", tag + 1)
                              : ref->name;
    const char *change = branch ? "rewound or rewritten" : "moved";
    notices_add(notices, NOTICE_CHANGED, git_folder, "%s was %s while the sandbox ran; it was at %s", what,
                ref->now ? change : "deleted", old);
}

/* The gate refuses these, but cannot see them among packed refs. */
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

static void note_losses_of(const fact_vector *facts, const struct fact *tips, struct notices *notices) {
    AUTO_BUFFER struct buffer listing = {0};
    int status = ask(tips->path, GIT_WORDS("show-ref"), SLICE(""), &listing);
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
    table_free(&refs.by_name);
    arena_free(&refs.arena);
}

void history_note_losses(const fact_vector *facts, const char *source, struct notices *notices) {
    vector_each (tips, facts)
        if (tips->kind == FACT_TIPS && !tips->number && path_below(source, tips->path) &&
            folder_has(AT_FDCWD, tips->path))
            note_losses_of(facts, tips, notices);
}
