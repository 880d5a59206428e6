#include "netpolicy/copy/copies.h"

#include "base/file.h"
#include "base/folder.h"
#include "base/system.h"
#include "netpolicy/copy/describe.h"
#include "netpolicy/copy/escape.h"
#include "netpolicy/copy/kept.h"
#include "netpolicy/copy/snapshot.h"
#include "netpolicy/host/names.h"

#include <unistd.h>

enum {
    ID_DIGITS = 12
};

struct copies {
    uid_t inside_id;
    struct copy copy;
    struct notices *notices;
    struct mount *mounts[TREE_TOP_LIMIT]; /* in the order of the copy's folders */
    size_t count;
    bool is_new;
    int flush;
};

static bool find_mounts(const mount_vector *mounts, struct copies *copies, struct error *error) {
    vector_each (mount, mounts) {
        if (!mount->is_copied)
            continue;
        if (!S_ISDIR(mount->status.st_mode))
            return fail(error, "cannot copy %s: --copy takes a folder", mount->source);
        if (copies->count == TREE_TOP_LIMIT)
            return fail(error, "a sandbox can have copies of at most %d folders", TREE_TOP_LIMIT);
        for (size_t i = 0; i < copies->count; i++) {
            const struct mount *other = copies->mounts[i];
            if (path_below(other->source, mount->source) || path_below(mount->source, other->source))
                return fail(error, "cannot copy both %s and %s: one holds the other", other->source,
                            mount->source);
            if (copies->copy.is_root && other->status.st_uid != mount->status.st_uid)
                return fail(error, "cannot copy both %s and %s: they have different owners", other->source,
                            mount->source);
        }
        copies->mounts[copies->count++] = mount;
    }
    return true;
}

static bool make_copy(struct copies *copies, struct error *error) {
    struct copy *copy = &copies->copy;
    copies->is_new = true;
    char *id = arena_new(&copy->arena, ID_DIGITS + 1);
    /* The id names our files beside the user's, so the sandbox must not know it. */
    random_hex(id, ID_DIGITS);
    copy->id = id;
    for (size_t i = 0; i < copies->count; i++) {
        const struct mount *mount = copies->mounts[i];
        copy->owner = copy->is_root ? (struct identity){mount->status.st_uid, mount->status.st_gid}
                                    : (struct identity){geteuid(), getegid()};
        vector_push(&copy->arena, &copy->folders, ((struct copied_folder){mount->source, mount->target}));
    }
    return (store_prepare(copy, error) && copy_open_folders(copy, error) &&
            snapshot_take(copy, copies->mounts, copies->notices, error) && store_publish(copy, error)) ||
           fail_within(error, "cannot copy %s to %s", copy->folders.items[0].source, copy->path);
}

/* A file like .env that is in the copy was not secret when it was copied, or is the sandbox's own. */
static bool check_hidden(struct copy *copy, size_t index, const struct mount *mount, struct error *error) {
    vector_each (cover, &mount->covers) {
        const struct tree_node *node =
            tree_find(&copy->manifest, arena_format(&copy->arena, "%zu%s", index, cover->path));
        if (cover->kind == COVER_STAND_IN && node && node->stamp.mode && !node->is_hidden &&
            !name_is_env_file(tree_name(node->path)))
            return fail(error, "cannot hide %s%s: the copy '%s' has it already", mount->source, cover->path,
                        copy->name);
    }
    return true;
}

static bool match_folders(struct copies *copies, struct error *error) {
    struct copy *copy = &copies->copy;
    struct mount *given[TREE_TOP_LIMIT];
    memcpy(given, copies->mounts, sizeof given);
    for (size_t i = 0; i < copy->folders.count; i++) {
        const char *source = copy->folders.items[i].source;
        size_t j = 0;
        while (j < copies->count && strcmp(given[j]->source, source) != 0)
            j++;
        if (j == copies->count || copies->count != copy->folders.count)
            return fail(error,
                        "the kept copy '%s' is of %s%s; copy the same, choose another name, or discard it",
                        copy->name, source, copy->folders.count > 1 ? " and more" : "");
        copies->mounts[i] = given[j];
        if (!check_hidden(copy, i, given[j], error))
            return false;
    }
    log_line("going on in the kept copy '%s', which lacks what you have changed since it was made",
             copy->name);
    return true;
}

static bool open_copy(struct copies *copies, const char *name, struct error *error) {
    struct copy *copy = &copies->copy;
    copy->inside_id = copies->inside_id;
    if (!store_open(copy, name, STORE_CREATE, error))
        return false;
    if (!copy->folders.count)
        return make_copy(copies, error);
    enum settlement settlement = kept_load(copy, error);
    if (settlement != SETTLED_REMOVED)
        return settlement != SETTLED_FAILED && match_folders(copies, error);
    copy_free(copy);
    copy_init(copy);
    return open_copy(copies, name, error);
}

static bool swap_in(struct arena *arena, mount_vector *mounts, struct copies *copies, struct error *error) {
    struct copy *copy = &copies->copy;
    for (size_t i = 0; i < copies->count; i++) {
        struct mount *mount = copies->mounts[i];
        mount->source = arena_format(arena, "%s/%zu", copy->data_path, i);
        mount->kind = MOUNT_WRITABLE;
        mount->covers = (__typeof__(mount->covers)){0};
        if (fstat(copy->trees[i], &mount->status) < 0)
            return fail(error, "cannot read %s: %m", mount->source);
        if (mount->status.st_uid != copy->owner.user) /* the sandbox would act as that user */
            return fail(error, "%s has changed its owner", mount->source);
    }
    const char *path = path_absolute(arena, copy->data_path, "borrowed");
    struct mount borrowed = {.kind = MOUNT_READ_ONLY,
                             .source = path,
                             .target = COPY_BORROWED_INSIDE,
                             .given_path = path,
                             .tree = -1,
                             .is_copied = true};
    AUTO_CLOSE int folder = folder_open(copy->data, "borrowed");
    if (folder < 0 || fstat(folder, &borrowed.status) < 0)
        return fail(error, "cannot read %s: %m", path);
    if (copy->repositories.count)
        vector_push(arena, mounts, borrowed);
    return true;
}

bool copies_open(struct copies **opened, struct arena *arena, mount_vector *mounts, struct notices *notices,
                 const char *name, uid_t inside_id, struct error *error) {
    bool has_copies = false;
    vector_each (mount, mounts)
        has_copies |= mount->is_copied;
    if (!has_copies)
        return true;
    struct copies *copies = *opened = arena_new(arena, sizeof *copies);
    copies->notices = notices;
    copies->flush = -1;
    copy_init(&copies->copy);
    copies->inside_id = inside_id;
    bool is_open = find_mounts(mounts, copies, error) && open_copy(copies, name, error) &&
                   swap_in(arena, mounts, copies, error);
    copy_act_as_caller(&copies->copy);
    if (is_open)
        copies->flush = store_flush_later(&copies->copy);
    return is_open;
}

static void say(struct copy_report *report, const char *line) {
    buffer_append(&report->text, SLICE("netpolicy: "));
    escape_append(&report->text, slice_of(line), false);
    buffer_append_byte(&report->text, '\n');
}

static void describe(const struct review *review, struct copy_report *report) {
    struct copy *copy = review->copy;
    vector_each (history, &review->histories)
        if (history->problem || history->remark)
            say(report, describe_problem(copy, history));
    say(report, arena_format(&copy->arena, "the copy is kept, with %s", describe_briefly(review)));
}

/* A copy is removed only if a review shows that it has no changes. */
static void keep_or_remove(struct copy *copy, struct notices *notices, struct copy_report *report) {
    AUTO_REVIEW struct review review = {0};
    struct error error;
    copy_act_as_owner(copy);
    bool is_reviewed = review_make(&review, copy, &error);
    vector_each (history, &review.histories)
        if (history->loss)
            notices_add(notices, NOTICE_REFUSED, copy_host_path(copy, describe_git_folder(copy, history)),
                        "%s", history->loss);
    bool is_empty = is_reviewed && review_is_empty(&review);
    bool is_removed = is_empty && store_remove(copy, &error);
    report->is_kept = !is_removed;
    struct json_writer json = {&report->json};
    json_begin_object(&json);
    json_write_string(JSON_KEY(&json, "name"), copy->name);
    json_write_boolean(JSON_KEY(&json, "kept"), !is_removed);
    if (is_reviewed && is_empty == is_removed) {
        describe_write_json(&json, &review);
        if (!is_removed)
            describe(&review, report);
    } else {
        json_write_string(JSON_KEY(&json, "error"), error.text);
        say(report, arena_format(&copy->arena, "the copy is kept: %s", error.text));
    }
    json_end_object(&json);
    if (!is_removed)
        buffer_append_format(&report->text,
                             "    netpolicy diff %s\n    netpolicy accept %s\n    netpolicy discard %s\n",
                             copy->name, copy->name, copy->name);
}

void copies_close(struct copies *copies, bool has_run, struct copy_report *report) {
    if (!copies)
        return;
    struct error ignored; /* if the removal fails, the next command tries again */
    if (has_run)
        keep_or_remove(&copies->copy, copies->notices, report);
    else if (copies->is_new)
        store_remove(&copies->copy, &ignored);
    copy_free(&copies->copy);
    descriptor_close(&copies->flush);
}
