#include "netpolicy/guards/history.h"

#include "base/file.h"
#include "base/system.h"
#include "netpolicy/git/checksum.h"
#include "netpolicy/git/layout.h"
#include "netpolicy/git/run.h"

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

static bool has_blob(const struct fact *tips, const char *relative, struct slice content) {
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
        GIT_WORDS("-c", "log.showSignature=false", "-c", "log.follow=false", "log", "--stdin",
                  "--ignore-missing", "-1", "--full-history", "--root", "--no-renames", "--no-patch",
                  "--format=%H", wanted, "--", relative),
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
    return has_blob(tips, relative + 1, content) || (buffer_length(&unix_text) < content.length &&
                                                     has_blob(tips, relative + 1, buffer_slice(&unix_text)));
}

static void note_loss(const char *git_folder, struct slice old, struct slice name, const char *new,
                      struct notices *notices) {
    AUTO_FREE char *commit = memory_format("%.*s", SLICE_ARGS(old));
    bool is_branch = slice_take_prefix(&name, SLICE("refs/heads/"));
    if ((!is_branch && !slice_take_prefix(&name, SLICE("refs/tags/"))) || (new &&strcmp(new, commit) == 0) ||
        (new &&is_branch &&ask(git_folder, GIT_WORDS("merge-base", "--is-ancestor", commit, new), SLICE(""),
                               NULL) == 0))
        return;
    notices_add(notices, NOTICE_CHANGED, git_folder, "the %s %.*s was %s while the sandbox ran; it was at %s",
                is_branch ? "branch" : "tag", SLICE_ARGS(name),
                !new        ? "deleted"
                : is_branch ? "rewound or rewritten"
                            : "moved",
                commit);
}

static void note_losses_of(const struct fact *tips, struct notices *notices) {
    AUTO_ARENA struct arena arena = {0};
    AUTO_BUFFER struct buffer listing = {0};
    AUTO_TABLE struct table now = {0};
    int status = ask(tips->path, GIT_WORDS("show-ref", "--heads", "--tags"), SLICE(""), &listing);
    if (status != 0 && status != 1) {
        notices_add(notices, NOTICE_FAILED, tips->path,
                    "git could not list its branches when the sandbox ended; try `git fsck`");
        return;
    }
    for (struct slice rest = buffer_slice(&listing); rest.length;) {
        struct slice name = slice_take_until(&rest, '\n');
        struct slice id = slice_take_until(&name, ' ');
        if (!table_get(&now, NULL, name))
            table_put(&now, NULL, name, arena_copy(&arena, id.data, id.length));
    }
    for (struct slice rest = tips->text; rest.length;) {
        struct slice name = slice_take_until(&rest, '\n');
        struct slice id = slice_take_until(&name, ' ');
        note_loss(tips->path, id, name, table_get(&now, NULL, name), notices);
    }
}

void history_note_losses(const fact_vector *facts, const char *source, struct notices *notices) {
    AUTO_ARENA struct arena arena = {0};
    vector_each (tips, facts)
        if (tips->kind == FACT_TIPS && path_below(source, tips->path) &&
            !git_follow_file(&arena, tips->path, "commondir"))
            note_losses_of(tips, notices);
}
