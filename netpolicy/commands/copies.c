/* `diff`, `accept` and `discard`. */
#include "netpolicy/commands/copies.h"

#include "netpolicy/commands/commands.h"
#include "netpolicy/copy/accept.h"
#include "netpolicy/copy/describe.h"
#include "netpolicy/copy/escape.h"
#include "netpolicy/copy/kept.h"
#include "netpolicy/copy/listing.h"
#include "netpolicy/copy/patch.h"

#include <limits.h>
#include <stdlib.h>

/* Like error_report(), but escapes the text, which can quote file names that the sandbox chose. */
static bool report(bool has_succeeded, const struct error *error) {
    if (!has_succeeded)
        escape_print_line(stderr, "netpolicy: %s", error->text);
    return has_succeeded;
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
    struct json_writer json = {&out};
    json_begin_object(&json);
    json_write_string(JSON_KEY(&json, "name"), review->copy->name);
    describe_write_json(&json, review);
    json_write_text(JSON_KEY(&json, "patch"), buffer_slice(&patch));
    json_end_object(&json);
    puts(buffer_string(&out));
    return true;
}

bool copy_show(const char *name, bool is_stat, bool is_json) {
    AUTO_COPY struct copy copy;
    AUTO_REVIEW struct review review = {0};
    struct error error = {"all of it has been accepted"};
    copy_init(&copy);
    return report(kept_open(&copy, name, STORE_READ, &error) < SETTLED_REMOVED &&
                      review_make(&review, &copy, &error) && show(&review, is_stat, is_json, &error),
                  &error);
}

bool copy_accept(const char *name, char *const *paths) {
    AUTO_COPY struct copy copy;
    AUTO_REVIEW struct review review = {0};
    struct error error;
    copy_init(&copy);
    enum settlement settlement = kept_open(&copy, name, STORE_WRITE, &error);
    return report(settlement == SETTLED_REMOVED ||
                      (settlement != SETTLED_FAILED && review_make(&review, &copy, &error) &&
                       accept_changes(&review, paths, &error)),
                  &error);
}

bool copy_discard(const char *name) {
    struct error error;
    return report(kept_discard(name, &error), &error);
}

static int run_diff(struct invocation *invocation) {
    bool is_stat = false;
    bool is_json = false;
    invocation_parse(invocation, (const struct flag[]){{"stat", &is_stat}, {"json", &is_json}, {0}});
    return copy_show(invocation->arguments[0], is_stat, is_json) ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int run_accept(struct invocation *invocation) {
    invocation_parse(invocation, NULL);
    return copy_accept(invocation->arguments[0], invocation->arguments + 1) ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int run_discard(struct invocation *invocation) {
    invocation_parse(invocation, NULL);
    return copy_discard(invocation->arguments[0]) ? EXIT_SUCCESS : EXIT_FAILURE;
}

const struct command diff_command = {
    .name = "diff",
    .usage = "NAME [--stat] [--json]",
    .summary = "Show what a sandbox changed in its copy: commits, then a patch",
    .details = "      --stat           only a line for each commit and each file\n"
               "      --json           one JSON object\n",
    .examples = {{"Review what `netpolicy run --name job --copy . -- COMMAND` did", "netpolicy diff job"},
                 {"See only which files changed", "netpolicy diff job --stat"}},
    .run = run_diff,
    .usage_status = EXIT_USAGE,
    .fewest_operands = 1,
    .most_operands = 1,
};
const struct command accept_command = {
    .name = "accept",
    .usage = "NAME [PATH...]",
    .summary = "Bring a copy's commits and changed files across, whole or not at all",
    .details = "\nWith paths, only those come, and commits only if their whole checkout is among them.\n"
               "Ignored files come only when they are named.\n"
               "Files that your tools run by themselves need a yes on a terminal, or their path.\n"
               "Exits with 1 on a conflict, and has then changed nothing.\n",
    .examples = {{"Take all that the sandbox named job changed", "netpolicy accept job"},
                 {"Take one file", "netpolicy accept job notes.txt"}},
    .run = run_accept,
    .usage_status = EXIT_USAGE,
    .fewest_operands = 1,
    .most_operands = INT_MAX,
};
const struct command discard_command = {
    .name = "discard",
    .usage = "NAME",
    .summary = "Delete a kept copy",
    .examples = {{"Throw away what the sandbox named job changed", "netpolicy discard job"}},
    .run = run_discard,
    .usage_status = EXIT_USAGE,
    .fewest_operands = 1,
    .most_operands = 1,
};
