/* `diff`, `accept` and `discard`. */
#include "netpolicy/commands/commands.h"
#include "netpolicy/copy/accept.h"
#include "netpolicy/copy/describe.h"
#include "netpolicy/copy/escape.h"
#include "netpolicy/copy/kept.h"
#include "netpolicy/copy/patch.h"

#include <limits.h>
#include <stdlib.h>

/* Errors can quote the copy's names. */
static int report(bool has_succeeded, const struct error *error) {
    if (!has_succeeded)
        escape_print_line(stderr, "netpolicy: %s", error->text);
    return has_succeeded ? EXIT_SUCCESS : EXIT_FAILURE;
}

static void print_notes(const struct review *review) {
    struct copy *copy = review->copy;
    string_vector ignored = {0};
    string_vector guarded = {0};
    string_vector hidden = {0};
    string_vector folders = {0};
    vector_each (change, &review->changes) {
        if (change->is_implied)
            continue;
        if (change->ignored)
            vector_push(&copy->arena, &ignored, arena_copy(&copy->arena, change->path, change->ignored));
        else if (change->is_hidden)
            vector_push(&copy->arena, &hidden, change->path);
        else if (change->guarded)
            vector_push(&copy->arena, &guarded, arena_copy(&copy->arena, change->path, change->guarded));
        else if (change->is_folder)
            vector_push(&copy->arena, &folders, change->path);
    }
    describe_print_paths(copy, stdout, "Empty folders that were made or removed:", &folders);
    describe_print_paths(copy, stdout, "Changed too, and ignored by git:", &ignored);
    describe_print_paths(copy, stdout, "Yours were hidden from the sandbox, so these never come:", &hidden);
    describe_print_paths(copy, stdout,
                         "Your editor, agent or git would run these, so they need a yes:", &guarded);
    describe_print_notes(review);
    if (review_is_empty(review))
        log_line("the copy '%s' has no changes", copy->name);
}

static bool show(const struct review *review, bool is_stat, bool is_json, struct error *error) {
    AUTO_BUFFER struct buffer patch = {0};
    if ((!is_json && !patch_append_commits(review, is_stat, &patch, error)) ||
        !patch_append_files(review, is_stat, &patch, error))
        return false;
    store_unlock(review->copy);
    if (!is_json) {
        escape_print_text(buffer_slice(&patch));
        print_notes(review);
        return true;
    }
    AUTO_BUFFER struct buffer out = {0};
    buffer_append_format(&out, "{\"name\":\"%s\",", review->copy->name);
    describe_append_json(review, &out);
    buffer_append(&out, SLICE(",\"patch\":"));
    buffer_append_json_text(&out, buffer_slice(&patch));
    printf("%s}\n", buffer_string(&out));
    return true;
}

static int run_diff(struct invocation *invocation) {
    bool is_stat = false;
    bool is_json = false;
    invocation_parse(invocation, (const struct flag[]){{"stat", &is_stat}, {"json", &is_json}, {0}});
    AUTO_COPY struct copy copy;
    AUTO_REVIEW struct review review = {0};
    struct error error = {"all of it has been accepted"};
    copy_init(&copy);
    return report(kept_open(&copy, invocation->arguments[0], STORE_READ, &error) < SETTLED_REMOVED &&
                      review_make(&review, &copy, &error) && show(&review, is_stat, is_json, &error),
                  &error);
}

static int run_accept(struct invocation *invocation) {
    invocation_parse(invocation, NULL);
    AUTO_COPY struct copy copy;
    AUTO_REVIEW struct review review = {0};
    struct error error;
    copy_init(&copy);
    enum settlement settlement = kept_open(&copy, invocation->arguments[0], STORE_WRITE, &error);
    return report(settlement == SETTLED_REMOVED ||
                      (settlement != SETTLED_FAILED && review_make(&review, &copy, &error) &&
                       accept_changes(&review, invocation->arguments + 1, &error)),
                  &error);
}

static int run_discard(struct invocation *invocation) {
    invocation_parse(invocation, NULL);
    struct error error;
    return report(kept_discard(invocation->arguments[0], &error), &error);
}

const struct command diff_command = {"diff",
                                     "NAME [--stat] [--json]",
                                     "Show what a sandbox changed in its copy: commits, then a patch",
                                     "      --stat           only a line for each commit and each file\n"
                                     "      --json           one JSON object\n",
                                     run_diff,
                                     2,
                                     1,
                                     1};
const struct command accept_command = {
    "accept",
    "NAME [PATH...]",
    "Bring a copy's commits and changed files across, whole or not at all",
    "\nWith paths, only those come, and commits only if their whole checkout is among them.\n"
    "Ignored files come only when they are named.\n"
    "Files that your tools run by themselves need a yes on a terminal, or their path.\n"
    "Exits with 1 on a conflict, and has then changed nothing.\n",
    run_accept,
    2,
    1,
    INT_MAX};
const struct command discard_command = {"discard", "NAME", "Delete a kept copy", NULL, run_discard, 2, 1, 1};
