#include "netpolicy/copy/refs.h"

#include "base/file.h"
#include "base/system.h"

#include <unistd.h>

enum {
    PATIENCE_MS = 10 * SECONDS /* in a copy, a named pipe can stand where git expects a file */
};

struct reading {
    struct copy *copy;
    const struct repository *repository;
    const char *view;
    struct refs *refs;
    struct buffer output;
};

static bool ask(struct reading *reading, const char *const *arguments, struct error *error) {
    struct copy *copy = reading->copy;
    buffer_clear(&reading->output);
    if (!reading->view)
        return copy_git_in(copy, reading->repository, (struct git_call){.arguments = arguments},
                           &reading->output, error);
    const char *borrowed = copy_git_alternate(copy, copy_borrowed_path(copy, reading->repository));
    return copy_git(copy, GIT_IN_COPY,
                    (struct git_call){.folder = reading->view,
                                      .arguments = arguments,
                                      .variables = GIT_WORDS(borrowed),
                                      .limit_ms = PATIENCE_MS},
                    &reading->output, error);
}

static const char *keep(struct arena *arena, struct slice text) {
    return arena_format(arena, "%.*s", SLICE_ARGS(text));
}

/* A tip's name and object are later passed to other git commands, so both are checked. */
static bool add_tip(struct arena *arena, bool is_sha256, struct refs *refs, struct tip tip,
                    struct error *error) {
    size_t digits = is_sha256 ? 64 : 40;
    bool is_sound = strlen(tip.object) == digits && strspn(tip.object, "0123456789abcdef") == digits &&
                    (strncmp(tip.name, "refs/", 5) == 0 || strcmp(tip.name, REFS_DETACHED) == 0);
    for (const char *at = tip.name; *at; at++)
        is_sound &= !ascii_is_control(*at);
    vector_push(arena, &refs->tips, tip);
    return is_sound || fail(error, "git listed a ref that is not well formed");
}

static bool add_unnamed(struct reading *reading, const char *name, struct slice object, struct error *error) {
    struct arena *arena = &reading->copy->arena;
    return add_tip(arena, reading->repository->is_sha256, reading->refs,
                   (struct tip){.name = name, .object = keep(arena, object), .target = ""}, error);
}

bool refs_parse(struct arena *arena, struct slice listing, bool is_sha256, struct refs *refs,
                struct error *error) {
    while (listing.length) {
        struct slice line = slice_take_until(&listing, '\n');
        struct tip tip = {.object = keep(arena, slice_take_until(&line, ' '))};
        tip.name = keep(arena, slice_take_until(&line, ' '));
        tip.target = keep(arena, slice_take_until(&line, ' '));
        tip.is_checked_out = slice_take_until(&line, ' ').length;
        if (!add_tip(arena, is_sha256, refs, tip, error))
            return false;
        if (slice_equals(line, SLICE("*"))) {
            refs->branch = tip.name;
            refs->head = tip.object;
        }
    }
    return true;
}

static bool read_named(struct reading *reading, struct error *error) {
    return ask(reading,
               GIT_WORDS("for-each-ref", "--format=%(objectname) %(refname) %(symref) "
                                         "%(if)%(worktreepath)%(then)used%(end) %(HEAD)"),
               error) &&
           refs_parse(&reading->copy->arena, buffer_slice(&reading->output), reading->repository->is_sha256,
                      reading->refs, error);
}

static bool read_head(struct reading *reading, struct error *error) {
    struct refs *refs = reading->refs;
    if (ask(reading, GIT_WORDS("symbolic-ref", "-q", "HEAD"), error)) {
        refs->branch = keep(&reading->copy->arena, slice_trim(buffer_slice(&reading->output)));
        const struct tip *tip = refs_find(refs, refs->branch);
        refs->head = tip ? tip->object : "";
        return true;
    }
    if (!ask(reading, GIT_WORDS("rev-parse", "--verify", "HEAD"), error))
        return false;
    refs->branch = REFS_DETACHED;
    refs->head = keep(&reading->copy->arena, slice_trim(buffer_slice(&reading->output)));
    return add_unnamed(reading, REFS_DETACHED, slice_of(refs->head), error);
}

static bool read_older_stashes(struct reading *reading, struct error *error) {
    const char *newest = refs_find(reading->refs, REFS_STASH)->object;
    if (!ask(reading, GIT_WORDS("rev-list", "--walk-reflogs", REFS_STASH, "--"), error))
        return false;
    for (struct slice rest = buffer_slice(&reading->output); rest.length;) {
        struct slice object = slice_take_until(&rest, '\n');
        if (!slice_equals(object, slice_of(newest)) && !add_unnamed(reading, REFS_STASH, object, error))
            return false;
    }
    return true;
}

static bool read_detached_worktrees(struct reading *reading, struct error *error) {
    if (!ask(reading, GIT_WORDS("worktree", "list", "--porcelain"), error))
        return false;
    struct slice head = SLICE("");
    for (struct slice rest = buffer_slice(&reading->output); rest.length;) {
        struct slice line = slice_take_until(&rest, '\n');
        if (slice_take_prefix(&line, SLICE("HEAD ")))
            head = line;
        else if (slice_equals(line, SLICE("detached")) &&
                 !slice_equals(head, slice_of(reading->refs->head)) &&
                 !add_unnamed(reading, REFS_DETACHED, head, error))
            return false;
    }
    return true;
}

bool refs_read(struct copy *copy, const struct repository *repository, const char *view, struct refs *refs,
               struct error *error) {
    *refs = (struct refs){0};
    struct reading reading = {.copy = copy, .repository = repository, .view = view, .refs = refs};
    bool has_worktrees = view && access(path_absolute(&copy->arena, view, "worktrees"), F_OK) == 0;
    bool is_read = read_named(&reading, error) && (refs->head || read_head(&reading, error)) &&
                   (!refs_find(refs, REFS_STASH) || read_older_stashes(&reading, error)) &&
                   (!has_worktrees || read_detached_worktrees(&reading, error));
    buffer_free(&reading.output);
    return is_read;
}

const struct tip *refs_find(const struct refs *refs, const char *name) {
    for (size_t i = refs->tips.count; i > 0; i--)
        if (strcmp(refs->tips.items[i - 1].name, name) == 0)
            return &refs->tips.items[i - 1];
    return NULL;
}

const char *refs_short_name(const char *name) {
    static const char *const prefixes[] = {"refs/heads/", "refs/tags/", "refs/remotes/", "refs/"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (strncmp(name, prefixes[i], strlen(prefixes[i])) == 0)
            return name + strlen(prefixes[i]);
    return name;
}
