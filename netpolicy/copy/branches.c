/* Decides where each of the copy's refs goes. No ref of the user's is ever rewound or deleted. */
#include "base/file.h"
#include "base/folder.h"
#include "netpolicy/copy/acceptance.h"
#include "netpolicy/copy/history.h"
#include "netpolicy/copy/refs.h"

#include <fcntl.h>

struct placing {
    struct acceptance *acceptance;
    struct copy *copy;
    const struct history *history;
    struct refs host; /* with the refs that we add */
    bool is_busy;     /* the user is in the middle of a merge or the like */
    bool can_forward; /* the user's checkout can be fast-forwarded */
    size_t renamed;
};

static bool is_named(const struct tip *tip, const char *name) {
    return strcmp(tip->name, name) == 0;
}

static bool is_busy(struct copy *copy, const struct repository *repository) {
    static const char *const names[] = {"MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD",
                                        "BISECT_LOG", "rebase-merge",     "rebase-apply"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (folder_has(AT_FDCWD, path_absolute(&copy->arena, repository->git_folder, names[i])))
            return true;
    return false;
}

/* A name is free if no ref has it and it shadows no ref, as a tag "main" or a branch "origin/main" would. */
static bool is_free(const struct placing *placing, const char *name) {
    const char *short_name = refs_short_name(name);
    vector_each (tip, &placing->host.tips)
        if (path_below(tip->name, name) || path_below(name, tip->name) ||
            strcmp(refs_short_name(tip->name), short_name) == 0)
            return false;
    return strcmp(name, placing->host.branch) != 0 && strcmp(short_name, "HEAD") != 0 &&
           short_name[0] != '-' && !path_below("refs", short_name) && !path_below("heads", short_name) &&
           !path_below("tags", short_name) && !path_below("remotes", short_name);
}

static void add_update(struct placing *placing, const char *name, const char *old, const char *new) {
    struct arena *arena = &placing->copy->arena;
    vector_push(
        arena, &placing->acceptance->journal.updates,
        ((struct ref_update){
            .git_folder = placing->history->repository->git_folder, .name = name, .old = old, .new = new}));
    vector_push(arena, &placing->host.tips, ((struct tip){.name = name, .object = new, .target = ""}));
}

static void tell(const struct placing *placing, const char *text) {
    struct arena *arena = &placing->copy->arena;
    bool is_alone = placing->acceptance->review->histories.count == 1;
    vector_push(arena, &placing->acceptance->news,
                is_alone ? text
                         : arena_format(arena, "%s: %s", placing->history->repository->checkout, text));
}

static const char *quoted(struct arena *arena, const char *name) {
    AUTO_BUFFER struct buffer word = {0};
    buffer_append_shell_word(&word, slice_of(refs_short_name(name)));
    return arena_format(arena, "%s", buffer_string(&word));
}

static const char *name_aside(struct placing *placing, const struct tip *tip) {
    struct arena *arena = &placing->copy->arena;
    char *own = arena_format(arena, "%s-%s", placing->copy->name,
                             is_named(tip, REFS_DETACHED) ? "detached" : refs_short_name(tip->name));
    for (char *at = own; *at; at++)
        if (!ascii_is_alphanumeric(*at) && *at != '_')
            *at = '-';
    const char *kind = path_below("refs/tags", tip->name) ? "tags" : "heads";
    const char *folder = refs_find(&placing->host, arena_format(arena, "refs/%s/netpolicy", kind))
                             ? "netpolicy-"
                             : "netpolicy/";
    const char *name = arena_format(arena, "refs/%s/%s%.200s", kind, folder, own);
    while (!is_free(placing, name))
        name = arena_format(arena, "refs/%s/%s%.200s-%zu", kind, folder, own, ++placing->renamed + 1);
    return name;
}

static bool follows(const struct placing *placing, const char *older, const char *newer) {
    struct error ignored;
    return history_git(placing->copy, placing->history,
                       GIT_WORDS("merge-base", "--is-ancestor", older, newer), NULL, NULL, &ignored);
}

static void place_aside(struct placing *placing, const struct tip *tip, const struct tip *known) {
    struct arena *arena = &placing->copy->arena;
    const char *name = name_aside(placing, tip);
    const char *own = refs_short_name(tip->name);
    add_update(placing, name, "", tip->object);
    name = refs_short_name(name);
    if (is_named(tip, REFS_STASH))
        tell(placing,
             arena_format(arena, "A stash is on the branch %s. To apply it: git stash apply %s", name, name));
    else if (path_below("refs/tags", tip->name))
        tell(placing, arena_format(arena, "The name of the tag %s is taken, so it is %s.", own, name));
    else if (!path_below("refs/heads", tip->name) && !is_named(tip, REFS_DETACHED))
        tell(placing, arena_format(arena, "The copy's %s is kept as the branch %s.", tip->name, name));
    else if (known && !is_named(tip, REFS_DETACHED) && !follows(placing, known->object, tip->object))
        tell(placing,
             arena_format(arena,
                          "The sandbox rewrote %s. Yours is as it was, and the new one is the branch %s.",
                          own, name));
    else
        tell(placing,
             arena_format(arena, "The commits of %s are on the branch %s. To merge them: git merge %s", own,
                          name, name));
}

static bool moves_checkout(const struct placing *placing, const struct tip *tip) {
    const struct refs *now = &placing->history->now;
    return placing->can_forward && is_named(tip, now->branch) && strcmp(tip->object, now->head) == 0;
}

/* A detached HEAD needs no branch if the user's repository has its commit on one. */
static bool is_reachable(const struct placing *placing, const struct tip *tip) {
    vector_each (other, &placing->history->tips)
        if (path_below("refs/heads", other->name) && strcmp(other->object, tip->object) == 0)
            return true;
    vector_each (commit, &placing->history->commits)
        if (strcmp(commit->id, tip->object) == 0)
            return false;
    return true;
}

static void place(struct placing *placing, const struct tip *tip) {
    struct arena *arena = &placing->copy->arena;
    const struct tip *mine = refs_find(&placing->host, tip->name);
    const struct tip *known = refs_find(&placing->history->repository->known, tip->name);
    bool is_branch = path_below("refs/heads", tip->name);
    bool is_tag = path_below("refs/tags", tip->name);
    if (mine && strcmp(mine->object, tip->object) == 0)
        return;
    if (moves_checkout(placing, tip) ||
        (is_branch && mine && known && !mine->is_checked_out && !mine->target[0] && !placing->is_busy &&
         !is_named(tip, placing->host.branch) && strcmp(mine->object, known->object) == 0 &&
         follows(placing, mine->object, tip->object))) {
        add_update(placing, tip->name, mine ? mine->object : "", tip->object);
        tell(placing, arena_format(arena, "%s is now at %.12s.", refs_short_name(tip->name), tip->object));
    } else if ((is_branch || is_tag) && is_free(placing, tip->name)) {
        add_update(placing, tip->name, "", tip->object);
        const char *name = quoted(arena, tip->name);
        tell(placing,
             is_tag ? arena_format(arena, "The tag %s is new.", name)
                    : arena_format(arena, "The branch %s is new. To merge it: git merge %s", name, name));
    } else if (is_branch || is_tag || !is_reachable(placing, tip)) {
        place_aside(placing, tip, known);
    }
}

static bool is_at_start(const struct placing *placing) {
    const struct history *history = placing->history;
    return history->descends && !placing->is_busy && strcmp(placing->host.branch, history->now.branch) == 0 &&
           strcmp(placing->host.head, history->repository->known.head) == 0;
}

static enum landing find_landing(const struct placing *placing) {
    const struct history *history = placing->history;
    vector_each (tip, &history->tips)
        if (moves_checkout(placing, tip))
            return LANDING_FORWARD;
    /* After `git reset HEAD~`, the files still stem from the user's commit, and not from the older one. */
    if (!history->edits.count ||
        (history->is_rewound && strcmp(history->now.branch, placing->host.branch) == 0 &&
         strcmp(history->now.branch, REFS_DETACHED) != 0))
        return LANDING_NONE;
    struct error ignored; /* the user's repository may not have the commit at all */
    struct git_call call = {.arguments = GIT_WORDS("merge-base", "--is-ancestor", history->now.head, "HEAD")};
    return copy_git_in(placing->copy, history->repository, call, NULL, &ignored) ? LANDING_MERGED
                                                                                 : LANDING_ASIDE;
}

bool branches_plan(struct acceptance *acceptance, struct history *history, struct error *error) {
    struct arrival *arrival = acceptance_arrival(acceptance, history);
    if (!arrival->is_wanted || !history->incoming)
        return true;
    struct placing placing = {.acceptance = acceptance, .copy = acceptance->copy, .history = history};
    /* From here on, git outside cannot commit or switch branches in this checkout. */
    if (!journal_lock_index(placing.copy, history->repository, error) ||
        !refs_read(placing.copy, history->repository, NULL, &placing.host, error) ||
        (history->tips.count && !transfer_objects(acceptance, history, &placing.host, error)))
        return false;
    placing.is_busy = is_busy(placing.copy, history->repository);
    placing.can_forward = is_at_start(&placing);
    arrival->landing = find_landing(&placing);
    vector_each (tip, &history->tips)
        place(&placing, tip);
    if (arrival->landing == LANDING_ASIDE && !history->commits.count)
        tell(&placing, arena_format(&placing.copy->arena,
                                    "The copy is on %s at %.12s, and your checkout stays where it is.",
                                    refs_short_name(history->now.branch), history->now.head));
    return arrival->landing != LANDING_FORWARD || transfer_index(acceptance, history, error);
}
