#include "netpolicy/copy/describe.h"

#include "netpolicy/copy/escape.h"

enum {
    IGNORED_IN_JSON = 1000,
    PATHS_PRINTED = 50,
};

const char *describe_count(struct arena *arena, size_t count, const char *noun) {
    return arena_format(arena, "%zu %s%s", count, noun, count == 1 ? "" : "s");
}

const char *describe_briefly(const struct review *review) {
    static const char *const nouns[] = {"commit", "new or moved ref", "changed file", "ignored file"};
    size_t counts[COUNT_OF(nouns)] = {0};
    vector_each (history, &review->histories) {
        counts[0] += history->commits.count;
        counts[1] += history->commits.count ? 0 : history->tips.count;
    }
    size_t deleted = 0;
    vector_each (change, &review->changes) {
        counts[change->ignored ? 3 : 2] += !change->is_implied;
        deleted += !change->ignored && !change->is_implied && !change->after;
    }
    struct arena *arena = &review->copy->arena;
    const char *text = NULL;
    const char *joint = " and ";
    for (size_t i = COUNT_OF(nouns); i-- > 0;) {
        if (!counts[i])
            continue;
        const char *part = describe_count(arena, counts[i], nouns[i]);
        if (i == 2 && deleted)
            part = arena_format(arena, "%s (%zu deleted)", part, deleted);
        const char *joined = text ? arena_format(arena, "%s%s%s", part, joint, text) : part;
        joint = text ? ", " : joint;
        text = joined;
    }
    return text ? text : "no changed files";
}

const char *describe_problem(struct copy *copy, const struct history *history) {
    const char *checkout = history->repository->checkout;
    if (history->problem)
        return arena_format(&copy->arena, "the commits in the copy of %s cannot be read: %s", checkout,
                            history->problem);
    return history->remark ? arena_format(&copy->arena, "in the copy of %s, %s", checkout, history->remark)
                           : NULL;
}

const char *describe_git_folder(struct copy *copy, const struct history *history) {
    return arena_format(&copy->arena, "%s/.git", history->repository->path);
}

void describe_print_notes(const struct review *review) {
    struct copy *copy = review->copy;
    vector_each (history, &review->histories) {
        if (history->problem || history->remark)
            escape_print_line(stdout, "Note that %s.", describe_problem(copy, history));
        if (history->loss)
            escape_print_line(stdout, "Note that %s %s.",
                              copy_shown_path(copy, describe_git_folder(copy, history)), history->loss);
    }
}

static void write_git_item(struct json_writer *json, const struct history *history, const char *id,
                           struct slice key, const char *text) {
    json_begin_object(json);
    json_write_string(JSON_KEY(json, "repository"), history->repository->checkout);
    json_write_text(JSON_KEY(json, "id"), slice_of(id));
    json_write_text(json_write_key(json, key), slice_of(text));
    json_end_object(json);
}

static void write_files(struct json_writer *json, const struct review *review) {
    size_t ignored = 0;
    json_begin_array(JSON_KEY(json, "files"));
    vector_each (change, &review->changes) {
        if (change->is_implied || (change->ignored && ++ignored > IGNORED_IN_JSON))
            continue;
        const char *kind = !change->after ? "deleted" : change->before ? "modified" : "added";
        json_begin_object(json);
        json_write_string(JSON_KEY(json, "path"), copy_shown_path(review->copy, change->path));
        json_write_string(JSON_KEY(json, "change"), kind);
        json_write_boolean(JSON_KEY(json, "ignored"), change->ignored);
        json_write_boolean(JSON_KEY(json, "hidden"), change->is_hidden);
        json_write_boolean(JSON_KEY(json, "needs_yes"), change->guarded);
        json_end_object(json);
    }
    json_end_array(json);
    json_write_number(JSON_KEY(json, "ignored_count"), ignored);
}

void describe_write_json(struct json_writer *json, const struct review *review) {
    json_begin_array(JSON_KEY(json, "commits"));
    vector_each (history, &review->histories)
        vector_each (commit, &history->commits)
            write_git_item(json, history, commit->id, SLICE("subject"), commit->subject);
    json_end_array(json);
    json_begin_array(JSON_KEY(json, "refs"));
    vector_each (history, &review->histories)
        vector_each (tip, &history->tips)
            write_git_item(json, history, tip->object, SLICE("name"), tip->name);
    json_end_array(json);
    write_files(json, review);
    json_begin_array(JSON_KEY(json, "problems"));
    vector_each (history, &review->histories)
        if (history->problem || history->remark)
            json_write_string(json, describe_problem(review->copy, history));
    json_end_array(json);
}

void describe_print_paths(struct copy *copy, FILE *stream, const char *heading, const string_vector *paths) {
    AUTO_TABLE struct table seen = {0};
    if (paths->count)
        escape_print_line(stream, "%s", heading);
    vector_each (path, paths) {
        if (!table_add(&seen, NULL, slice_of(*path), copy))
            continue;
        if (seen.count <= PATHS_PRINTED)
            escape_print_line(stream, "    %s", copy_shown_path(copy, *path));
    }
    if (seen.count > PATHS_PRINTED)
        fprintf(stream, "    and %zu more\n", seen.count - PATHS_PRINTED);
}
