#include "base/file.h"
#include "netpolicy/copy/acceptance.h"
#include "netpolicy/copy/describe.h"
#include "netpolicy/copy/escape.h"
#include "netpolicy/copy/guarded.h"
#include "netpolicy/host/confirm.h"

#include <strings.h>
#include <unistd.h>

struct operand {
    const char *given;
    const char *path; /* in the tree */
    bool is_used;
};

struct selection {
    struct acceptance *acceptance;
    VECTOR(struct operand) operands;
    string_vector in_files; /* the guarded paths that the user must confirm */
    string_vector in_commits;
    string_vector over_hidden; /* committed where the user has a hidden file */
};

static const char *locate(struct copy *copy, const char *base, const char *given) {
    const char *path = path_tidy(&copy->arena, path_absolute(&copy->arena, base, given), true);
    const char *found = NULL;
    for (size_t i = 0; path && i < copy->folders.count; i++) {
        const char *below = path_below(copy->folders.items[i].source, path);
        below = below ? below : path_below(copy->folders.items[i].target, path);
        if (below && (!found || strlen(below) < strlen(found)))
            found = arena_format(&copy->arena, "%zu%s", i, below);
    }
    return found;
}

/* If an operand does not lead into a copied folder, it is taken from that folder's top, as `diff` shows
 * paths. */
static bool read_operands(struct selection *selection, char *const *operands, struct error *error) {
    struct copy *copy = selection->acceptance->copy;
    for (; *operands; operands++) {
        const char *path = locate(copy, NULL, *operands);
        if (!path && copy->folders.count == 1)
            path = locate(copy, copy->folders.items[0].source, *operands);
        if (!path)
            return fail(error, "%s is not in a folder that '%s' is a copy of", *operands, copy->name);
        vector_push(&copy->arena, &selection->operands, ((struct operand){.given = *operands, .path = path}));
    }
    return true;
}

/* The length of the longest operand that holds the path; 0 if there is none, and 1 if none was given. */
static size_t named_length(const struct selection *selection, const char *path) {
    size_t length = !selection->operands.count;
    vector_each (operand, &selection->operands)
        if (path_below(operand->path, path)) {
            operand->is_used = true;
            length = strlen(operand->path) > length ? strlen(operand->path) : length;
        }
    return length;
}

static void select_change(struct selection *selection, const struct change *change) {
    size_t named = named_length(selection, change->path);
    enum fate fate = FATE_WANTED;
    if (!named)
        fate = FATE_NOT_NAMED;
    else if (change->is_hidden)
        fate = FATE_HIDDEN;
    else if (named < change->ignored)
        fate = FATE_IGNORED;
    else if (named < change->guarded)
        fate = FATE_GUARDED;
    acceptance_outcome(selection->acceptance, change)->fate = fate;
    struct arena *arena = &selection->acceptance->copy->arena;
    if (fate == FATE_GUARDED && !change->is_implied)
        vector_push(arena, &selection->in_files, arena_copy(arena, change->path, change->guarded));
}

static void check_committed(struct selection *selection, const char *path) {
    struct arena *arena = &selection->acceptance->copy->arena;
    size_t guarded = guarded_length(selection->acceptance->review, path, false);
    if (named_length(selection, path) < guarded) {
        vector_push(arena, &selection->in_commits, arena_copy(arena, path, guarded));
        vector_push(arena, &selection->in_files, arena_copy(arena, path, guarded));
    }
}

/* A commit must not add a path at which the user has a hidden file. Once git tracks the path, `git commit -a`
 * would publish the user's file, and `git merge` would replace it if it is ignored. A file with a stand-in is
 * tracked already. */
static void check_hidden(struct selection *selection, const char *path) {
    const struct tree_node *hidden = review_find_hidden(selection->acceptance->review, path);
    if (hidden && !hidden->stamp.mode && named_length(selection, path) < strlen(hidden->path))
        vector_push(&selection->acceptance->copy->arena, &selection->over_hidden, hidden->path);
}

static bool select_history(struct selection *selection, const struct history *history, struct error *error) {
    struct copy *copy = selection->acceptance->copy;
    if (history->problem && !selection->operands.count)
        return fail(error, "%s; `netpolicy accept %s %s` brings the files alone",
                    describe_problem(copy, history), copy->name, history->repository->checkout);
    bool is_wanted = named_length(selection, history->repository->path);
    acceptance_arrival(selection->acceptance, history)->is_wanted = is_wanted;
    if (!is_wanted || !history->tips.count)
        return true;
    vector_each (path, &history->touched) {
        check_committed(selection, *path);
        check_hidden(selection, *path);
    }
    vector_each (edit, &history->edits)
        check_committed(selection, edit->path);
    return true;
}

static bool ask(const struct selection *selection) {
    if (!isatty(STDIN_FILENO) || !isatty(STDERR_FILENO))
        return false;
    describe_print_paths(
        selection->acceptance->copy, stderr,
        "Your editor, agent or git would run what these say, without asking:", &selection->in_files);
    return confirm_on_terminal(stderr, "Bring them too?");
}

bool selection_make(struct acceptance *acceptance, char *const *operands, struct error *error) {
    struct selection selection = {.acceptance = acceptance};
    struct copy *copy = acceptance->copy;
    if (!read_operands(&selection, operands, error))
        return false;
    vector_each (change, &acceptance->review->changes)
        select_change(&selection, change);
    vector_each (history, &acceptance->review->histories)
        if (!select_history(&selection, history, error))
            return false;
    vector_each (operand, &selection.operands)
        if (!operand->is_used && operand->path[1])
            return fail(error, "the copy has no change in %s", operand->given);
    describe_print_paths(copy, stderr, "The commits have files where yours were hidden from the sandbox:",
                         &selection.over_hidden);
    if (selection.over_hidden.count)
        return fail(error,
                    "git could then commit or overwrite yours; move them away, and name the folder and each "
                    "of them: `netpolicy accept %s . PATH...`",
                    copy->name);
    if (selection.in_files.count && ask(&selection)) {
        for (size_t i = 0; i < acceptance->review->changes.count; i++)
            if (acceptance->outcomes[i].fate == FATE_GUARDED)
                acceptance->outcomes[i].fate = FATE_WANTED;
        return true;
    }
    describe_print_paths(copy, stderr,
                         "The commits change files that your editor, agent or git runs without asking:",
                         &selection.in_commits);
    return !selection.in_commits.count || fail(error,
                                               "say yes to them on a terminal, or name the folder and each "
                                               "of them: `netpolicy accept %s . PATH...`",
                                               copy->name);
}
