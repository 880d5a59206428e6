#include "netpolicy/guards/history.h"

#include "base/checksum.h"
#include "base/file.h"
#include "base/system.h"
#include "netpolicy/git/layout.h"
#include "netpolicy/git/run.h"

#include <sys/wait.h>

enum {
    PATIENCE_MS = 1 * MINUTES
};

int history_ask(const char *git_folder, const char *const *arguments, struct slice input,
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
    if (history_ask(tips->path, GIT_WORDS("cat-file", "-e", id), SLICE(""), NULL) != 0)
        return false;

    buffer_clear(&text);
    for (struct slice rest = tips->text; rest.length;) {
        struct slice line = slice_take_until(&rest, '\n');
        buffer_append_format(&text, "%.*s\n", (int)(2 * size), line.data);
    }
    AUTO_BUFFER struct buffer found = {0};
    AUTO_FREE char *wanted = memory_format("--find-object=%s", id);
    history_ask(tips->path,
                GIT_WORDS("-c", "log.showSignature=false", "-c", "log.follow=false", "log",
                          trusts_remotes ? "--remotes" : "--root", "--stdin", "--ignore-missing", "-1",
                          "--full-history", "--root", "--no-renames", "--no-patch", "--format=%H", wanted,
                          "--", relative),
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
    if (!tips && known) /* a new clone of that checkout has the same commits */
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
