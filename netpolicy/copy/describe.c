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

static void append_comma(struct buffer *out) {
    if (!slice_ends_with(buffer_slice(out), SLICE("[")))
        buffer_append_byte(out, ',');
}

static void append_item(struct buffer *out, const struct history *history, const char *id, const char *key,
                        const char *text) {
    append_comma(out);
    buffer_append(out, SLICE("{\"repository\":"));
    buffer_append_json_text(out, slice_of(history->repository->checkout));
    buffer_append(out, SLICE(",\"id\":"));
    buffer_append_json_text(out, slice_of(id));
    buffer_append_format(out, ",\"%s\":", key);
    buffer_append_json_text(out, slice_of(text));
    buffer_append_byte(out, '}');
}

static const char *boolean(bool value) {
    return value ? "true" : "false";
}

static void append_files(const struct review *review, struct buffer *out) {
    size_t ignored = 0;
    buffer_append(out, SLICE("\"files\":["));
    vector_each (change, &review->changes) {
        if (change->is_implied || (change->ignored && ++ignored > IGNORED_IN_JSON))
            continue;
        append_comma(out);
        buffer_append(out, SLICE("{\"path\":"));
        buffer_append_json_text(out, slice_of(copy_shown_path(review->copy, change->path)));
        const char *kind = !change->after ? "deleted" : change->before ? "modified" : "added";
        buffer_append_format(out, ",\"change\":\"%s\",\"ignored\":%s,\"hidden\":%s,\"needs_yes\":%s}", kind,
                             boolean(change->ignored), boolean(change->is_hidden), boolean(change->guarded));
    }
    buffer_append_format(out, "],\"ignored_count\":%zu", ignored);
}

void describe_append_json(const struct review *review, struct buffer *out) {
    buffer_append(out, SLICE("\"commits\":["));
    vector_each (history, &review->histories)
        vector_each (commit, &history->commits)
            append_item(out, history, commit->id, "subject", commit->subject);
    buffer_append(out, SLICE("],\"refs\":["));
    vector_each (history, &review->histories)
        vector_each (tip, &history->tips)
            append_item(out, history, tip->object, "name", tip->name);
    buffer_append(out, SLICE("],"));
    append_files(review, out);
    buffer_append(out, SLICE(",\"problems\":["));
    vector_each (history, &review->histories)
        if (history->problem || history->remark) {
            append_comma(out);
            buffer_append_json_text(out, slice_of(describe_problem(review->copy, history)));
        }
    buffer_append_byte(out, ']');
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
