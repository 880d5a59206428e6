#include "netpolicy/copy/accept.h"

#include "base/file.h"
#include "netpolicy/copy/acceptance.h"
#include "netpolicy/copy/describe.h"
#include "netpolicy/copy/escape.h"
#include "netpolicy/copy/manifest.h"
#include "netpolicy/copy/store.h"

#include <unistd.h>

static const char *const headings[FATE_COUNT] = {
    [FATE_NOT_NAMED] = "These were not named:",
    [FATE_IGNORED] = "Git ignores these, so they come only when they are named:",
    [FATE_GUARDED] =
        "Your editor, agent or git would run these, so they need a yes on a terminal, or to be named:",
    [FATE_HIDDEN] = "Yours were hidden from the sandbox, so these never come:",
    [FATE_AFTER_MERGE] =
        "These have changed again since the commits. Merge those, and then accept once more:",
};

static bool is_left(const struct acceptance *acceptance, const struct change *change) {
    return acceptance_outcome(acceptance, change)->fate >= FATE_NOT_NAMED && !change->is_implied;
}

static bool is_whole(const struct acceptance *acceptance) {
    vector_each (change, &acceptance->review->changes)
        if (is_left(acceptance, change))
            return false;
    vector_each (history, &acceptance->review->histories)
        if (history->problem || history->remark ||
            (history->tips.count && !acceptance_arrival(acceptance, history)->is_wanted))
            return false;
    return true;
}

static bool save_base(struct copy *copy, struct tree_node *node, struct error *error) {
    node->has_base = !S_ISDIR(node->stamp.mode) && node->stamp.size <= CONTENT_TEXT_LIMIT;
    if (!node->has_base)
        return true;
    struct content content;
    AUTO_CLOSE int file = content_open(copy->trees, node->path, &content);
    AUTO_BUFFER struct buffer bytes = {0};
    node->base = (uint64_t)lseek(copy->bases, 0, SEEK_END);
    return (file >= 0 && content_read(&content, &bytes) &&
            descriptor_write(copy->bases, buffer_slice(&bytes))) ||
           fail(error, "cannot write %s/bases: %m", copy->data_path);
}

static void advance_history(const struct acceptance *acceptance, const struct history *history) {
    const struct arrival *arrival = acceptance_arrival(acceptance, history);
    struct refs *known = &history->repository->known;
    if (arrival->is_wanted)
        vector_each (tip, &history->tips)
            vector_push(&acceptance->copy->arena, &known->tips, *tip);
    if (arrival->landing == LANDING_FORWARD || arrival->landing == LANDING_MERGED)
        known->head = history->now.head;
}

/* Drafts a manifest in which the accepted changes are the starting point, so that they do not count as
 * changes again. */
static bool draft_manifest(const struct acceptance *acceptance, struct error *error) {
    struct copy *copy = acceptance->copy;
    node_vector nodes = {0};
    AUTO_TABLE struct table replaced = {0};
    vector_each (change, &acceptance->review->changes) {
        const struct outcome *outcome = acceptance_outcome(acceptance, change);
        if (outcome->fate != FATE_BROUGHT)
            continue;
        table_add(&replaced, NULL, slice_of(change->path), change);
        if (!change->after)
            continue;
        struct tree_node node = {.path = change->path,
                                 .stamp = change->after->stamp,
                                 .source = outcome->on_host,
                                 .is_ignored = change->ignored};
        if (!save_base(copy, &node, error))
            return false;
        vector_push(&copy->arena, &nodes, node);
    }
    vector_each (node, &copy->manifest)
        if (!table_get(&replaced, NULL, slice_of(node->path)))
            vector_push(&copy->arena, &nodes, *node);
    tree_sort(&nodes);
    copy->manifest = nodes;
    vector_each (history, &acceptance->review->histories)
        advance_history(acceptance, history);
    return manifest_write(copy, MANIFEST_DRAFT, true, error);
}

static bool carry_out(struct acceptance *acceptance, struct error *error) {
    struct journal *journal = &acceptance->journal;
    if (!journal_begin(journal, acceptance->copy, error))
        return false;
    vector_each (history, &acceptance->review->histories)
        if (!branches_plan(acceptance, history, error))
            return false;
    if (!merge_plan(acceptance, error))
        return false;
    vector_each (line, &acceptance->conflicts)
        escape_print_line(stderr, "netpolicy: conflict in %s", *line);
    if (acceptance->conflicts.count)
        return fail(error,
                    "%s; undo your side, name the other paths, or commit on both sides (go on in "
                    "the copy with --name %s) and let git merge them",
                    describe_count(&acceptance->copy->arena, acceptance->conflicts.count, "conflict"),
                    acceptance->copy->name);
    journal->is_whole = is_whole(acceptance);
    return (journal->is_whole || draft_manifest(acceptance, error)) && journal_commit(journal, error);
}

static void print_what_is_left(const struct acceptance *acceptance) {
    struct copy *copy = acceptance->copy;
    for (enum fate fate = FATE_NOT_NAMED; fate < FATE_COUNT; fate++) {
        string_vector paths = {0};
        vector_each (change, &acceptance->review->changes) {
            size_t length = fate == FATE_IGNORED   ? change->ignored
                            : fate == FATE_GUARDED ? change->guarded
                                                   : strlen(change->path);
            if (is_left(acceptance, change) && acceptance_outcome(acceptance, change)->fate == fate)
                vector_push(&copy->arena, &paths, arena_copy(&copy->arena, change->path, length));
        }
        describe_print_paths(copy, stdout, headings[fate], &paths);
    }
    vector_each (history, &acceptance->review->histories)
        if (history->tips.count && !acceptance_arrival(acceptance, history)->is_wanted)
            escape_print_line(stdout, "The commits come only with all of %s.", history->repository->checkout);
    escape_print_line(stdout, "The copy is kept for these, in %s. To delete it: netpolicy discard %s",
                      copy->data_path, copy->name);
}

static void print_outcome(const struct acceptance *acceptance) {
    struct arena *arena = &acceptance->copy->arena;
    size_t commits = 0;
    size_t files = 0;
    vector_each (history, &acceptance->review->histories)
        commits += acceptance_arrival(acceptance, history)->is_wanted ? history->commits.count : 0;
    vector_each (step, &acceptance->journal.steps)
        files += !S_ISDIR(step->old.mode) && !S_ISDIR(step->staged.mode);
    printf("Brought %s, and changed %s.\n", describe_count(arena, commits, "commit"),
           describe_count(arena, files, "file"));
    vector_each (line, &acceptance->news)
        escape_print_line(stdout, "%s", *line);
    if (acceptance->review->special_count)
        printf("Sockets and named pipes do not come; there were %zu.\n", acceptance->review->special_count);
    describe_print_notes(acceptance->review);
    if (acceptance->journal.is_whole)
        puts("That was all of it, so the copy is deleted.");
    else
        print_what_is_left(acceptance);
}

bool accept_changes(struct review *review, char *const *operands, struct error *error) {
    struct copy *copy = review->copy;
    for (size_t i = 0; i < copy->folders.count; i++)
        if (copy->sources[i] < 0)
            return fail(error, "%s is gone, or is no longer a folder; its copy is in %s/%zu",
                        copy->folders.items[i].source, copy->data_path, i);
    if (!operands[0] && !store_is_intact(copy))
        return fail(error,
                    "the machine went down just after the copy was made, so files may look deleted or "
                    "emptied that never were; read `netpolicy diff %s`, and name the paths to bring",
                    copy->name);
    struct acceptance acceptance = {
        .copy = copy,
        .review = review,
        .outcomes = arena_new(&copy->arena, review->changes.count * sizeof(struct outcome)),
        .arrivals = arena_new(&copy->arena, review->histories.count * sizeof(struct arrival))};
    if (!selection_make(&acceptance, operands, error))
        return fail_within(error, "nothing was changed");
    bool is_done = carry_out(&acceptance, error);
    struct error unsettled;
    if (!journal_end(&acceptance.journal, &unsettled)) {
        if (!is_done)
            escape_print_line(stderr, "netpolicy: %s", error->text);
        return fail(error, "%s; the next command on the copy tries again", unsettled.text);
    }
    if (!is_done)
        return fail_within(error, "nothing was changed");
    print_outcome(&acceptance);
    return true;
}
