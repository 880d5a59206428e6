#include "netpolicy/copy/journal.h"

#include "base/file.h"
#include "base/folder.h"
#include "base/system.h"
#include "netpolicy/copy/manifest.h"
#include "netpolicy/copy/stage.h"
#include "netpolicy/copy/store.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#define JOURNAL "journal"
#define DONE "done"

enum {
    INDEX_PATIENCE_MS = 2 * SECONDS,
    INDEX_RETRY_MS = 5,
};

static bool write_journal(const struct journal *journal, struct error *error) {
    AUTO_BUFFER struct buffer out = {0};
    encoding_put_number(&out, journal->is_whole);
    encoding_put_number(&out, journal->git_folders.count);
    vector_each (folder, &journal->git_folders)
        encoding_put_text(&out, *folder);
    encoding_put_number(&out, journal->updates.count);
    vector_each (update, &journal->updates) {
        encoding_put_text(&out, update->git_folder);
        encoding_put_text(&out, update->name);
        encoding_put_text(&out, update->old);
        encoding_put_text(&out, update->new);
    }
    vector_each (step, &journal->steps) {
        encoding_put_text(&out, step->path);
        manifest_put_stamp(&out, &step->staged);
    }
    struct copy *copy = journal->copy;
    return file_replace(path_absolute(&copy->arena, copy->data_path, JOURNAL), buffer_slice(&out), error);
}

static bool read_journal(struct journal *journal, const char *name, struct error *error) {
    struct copy *copy = journal->copy;
    struct decoder decoder;
    if (!encoding_load(&copy->arena, copy->data, name, &decoder))
        return fail(error, "cannot read %s/%s: %m", copy->data_path, name);
    journal->is_whole = encoding_take_number(&decoder);
    for (uint64_t left = encoding_take_number(&decoder); left && !decoder.is_damaged; left--)
        vector_push(&copy->arena, &journal->git_folders, encoding_take_text(&decoder));
    for (uint64_t left = encoding_take_number(&decoder); left && !decoder.is_damaged; left--) {
        struct ref_update update = {.git_folder = encoding_take_text(&decoder)};
        update.name = encoding_take_text(&decoder);
        update.old = encoding_take_text(&decoder);
        update.new = encoding_take_text(&decoder);
        vector_push(&copy->arena, &journal->updates, update);
    }
    while (decoder.rest.length && !decoder.is_damaged) {
        struct step step = {.path = manifest_take_path(copy, &decoder)};
        step.staged = manifest_take_stamp(&decoder);
        vector_push(&copy->arena, &journal->steps, step);
    }
    return !decoder.is_damaged || fail(error, "%s/%s is damaged", copy->data_path, name);
}

bool journal_begin(struct journal *journal, struct copy *copy, struct error *error) {
    *journal = (struct journal){.copy = copy, .guardian = -1, .lifeline = -1};
    vector_each (repository, &copy->repositories)
        vector_push(&copy->arena, &journal->git_folders, repository->git_folder);
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return fail(error, "cannot make a pipe: %m");
    int kept[3 + TREE_TOP_LIMIT] = {ends[0], copy->lock, copy->data};
    memcpy(kept + 3, copy->sources, sizeof copy->sources);
    /* The guardian settles the journal if we die, so that Ctrl-C or a kill leaves nothing half done until the
     * next command. */
    if ((journal->guardian = store_detach(kept, COUNT_OF(kept))) == 0) {
        poll(&(struct pollfd){ends[0], POLLIN}, 1, -1);
        journal_settle(copy, error);
        _exit(EXIT_SUCCESS);
    }
    close(ends[0]);
    journal->lifeline = ends[1];
    return journal->guardian > 0 ? write_journal(journal, error) : fail(error, "cannot start a process: %m");
}

bool journal_end(struct journal *journal, struct error *error) {
    bool is_settled = journal_settle(journal->copy, error) != SETTLED_FAILED;
    if (journal->guardian > 0) {
        kill(journal->guardian, SIGKILL);
        process_wait(journal->guardian);
    }
    descriptor_close(&journal->lifeline);
    return is_settled;
}

static const char *own_name(struct copy *copy, const char *suffix) {
    return arena_format(&copy->arena, "netpolicy-accept-%s.%s", copy->id, suffix);
}

/* The lock file is renamed into place with the copy's id in it, so that we can tell it from another program's
 * lock. */
bool journal_lock_index(struct copy *copy, const struct repository *repository, struct error *error) {
    const char *token = path_absolute(&copy->arena, repository->git_folder, own_name(copy, "token"));
    if (!file_replace(token, slice_of(copy->id), error))
        return false;
    AUTO_CLOSE int git = folder_open(AT_FDCWD, repository->git_folder);
    for (uint64_t deadline = clock_now() + INDEX_PATIENCE_MS; !stage_move(git, token, git, "index.lock");) {
        if (errno != EEXIST || clock_now() > deadline)
            return fail(error, "cannot take %s/index.lock: %m; is git running there?",
                        repository->git_folder);
        poll(NULL, 0, INDEX_RETRY_MS);
    }
    return true;
}

const char *journal_draft_index(struct copy *copy, const struct repository *repository, struct error *error) {
    AUTO_CLOSE int git = folder_open(AT_FDCWD, repository->git_folder);
    const char *name = own_name(copy, "index");
    /* The draft keeps the index's time, since git compares that with the time of each file. */
    if (content_duplicate(&git, "0/index", git, name) || errno == ENOENT)
        return path_absolute(&copy->arena, repository->git_folder, name);
    error_set(error, "cannot copy %s/index: %m", repository->git_folder);
    return NULL;
}

static bool release_index(struct copy *copy, const char *git_folder, bool is_done, struct error *error) {
    AUTO_CLOSE int git = folder_open(AT_FDCWD, git_folder);
    bool is_ours = folder_file_equals(git, "index.lock", slice_of(copy->id));
    const char *index = own_name(copy, "index");
    if (is_done && is_ours && renameat(git, index, git, "index") < 0 && errno != ENOENT)
        return fail(error, "cannot replace %s/index: %m", git_folder);
    if (is_done && !is_ours && folder_has(git, index))
        log_line("our lock on %s/index was removed, so it lacks the new commits; `git reset` mends that",
                 git_folder);
    if (is_ours)
        unlinkat(git, "index.lock", 0);
    const char *prefix = own_name(copy, "");
    entry_vector entries = folder_list(&copy->arena, git);
    vector_each (entry, &entries)
        if (strncmp(entry->name, prefix, strlen(prefix)) == 0)
            unlinkat(git, entry->name, 0);
    return true;
}

bool journal_git(struct copy *copy, const char *git_folder, struct git_call call, struct error *error) {
    AUTO_CLOSE int busy = call.output_file = folder_open(copy->data, ".");
    if (busy < 0 || flock(busy, LOCK_EX) < 0)
        return fail(error, "cannot lock %s: %m", copy->data_path);
    return copy_git_in(copy, &(struct repository){.checkout = git_folder, .git_folder = git_folder}, call,
                       NULL, error);
}

static void append_update(struct buffer *orders, const char *name, const char *old, const char *new) {
    const char *verb = !old[0] ? "create" : new[0] ? "update" : "delete";
    buffer_append_format(orders, "option no-deref\n%s %s%s%s%s%s\n", verb, name, new[0] ? " " : "", new,
                         old[0] ? " " : "", old);
}

static bool update_refs(struct copy *copy, const char *git_folder, struct buffer *orders,
                        struct error *error) {
    const char *reason = arena_format(&copy->arena, "netpolicy accept %s", copy->name);
    struct git_call call = {
        .arguments = GIT_WORDS("-c", "core.fsync=reference", "update-ref", "-m", reason, "--stdin"),
        .input = buffer_slice(orders)};
    bool is_updated = journal_git(copy, git_folder, call, error);
    buffer_clear(orders);
    return is_updated;
}

bool journal_stage(struct journal *journal, const char *path, const struct stamp *old,
                   const struct content *content, struct error *error) {
    struct step step = {.path = path, .old = *old};
    if (!stage_put(journal->copy, &step, journal->steps.count, content, error))
        return false;
    vector_push(&journal->copy->arena, &journal->steps, step);
    return true;
}

bool journal_commit(struct journal *journal, struct error *error) {
    struct copy *copy = journal->copy;
    if (!stage_flush(journal, false, error) || !write_journal(journal, error))
        return false;
    for (size_t i = 0; i < journal->steps.count; i++)
        if (!stage_apply(copy, &journal->steps.items[i], i, error))
            return false;
    if (!stage_flush(journal, true, error))
        return false;
    AUTO_BUFFER struct buffer orders = {0};
    vector_each (update, &journal->updates) {
        append_update(&orders, update->name, update->old, update->new);
        bool is_last = update + 1 == journal->updates.items + journal->updates.count ||
                       update[1].git_folder != update->git_folder;
        if (is_last && !update_refs(copy, update->git_folder, &orders, error))
            return false;
    }
    if (renameat(copy->data, JOURNAL, copy->data, DONE) < 0)
        return fail(error, "cannot write in %s: %m", copy->data_path);
    fsync(copy->data); /* the rename has committed the journal, even if this fails */
    return true;
}

static bool undo_update(struct copy *copy, const struct ref_update *update, struct error *error) {
    struct repository repository = {.checkout = update->git_folder, .git_folder = update->git_folder};
    AUTO_BUFFER struct buffer text = {0};
    if (!copy_git_in(copy, &repository,
                     (struct git_call){.arguments = GIT_WORDS("rev-parse", "-q", "--verify", update->name)},
                     &text, error) ||
        !slice_equals(slice_trim(buffer_slice(&text)), slice_of(update->new)))
        return true;
    buffer_clear(&text);
    append_update(&text, update->name, update->new, update->old);
    return update_refs(copy, update->git_folder, &text, error);
}

static bool undo(const struct journal *journal, struct error *error) {
    struct copy *copy = journal->copy;
    vector_each (update, &journal->updates)
        if (!undo_update(copy, update, error))
            return false;
    for (size_t i = journal->steps.count; i-- > 0;)
        if (!stage_undo(copy, &journal->steps.items[i], i, error))
            return false;
    unlinkat(copy->data, MANIFEST_DRAFT, 0);
    return true;
}

static bool settle(struct journal *journal, bool is_done, struct error *error) {
    struct copy *copy = journal->copy;
    AUTO_CLOSE int busy = folder_open(copy->data, ".");
    flock(busy, LOCK_EX); /* waits for a git that outlived us */
    descriptor_close(&busy);
    if (!read_journal(journal, is_done ? DONE : JOURNAL, error) || (!is_done && !undo(journal, error)))
        return false;
    vector_each (folder, &journal->git_folders)
        if (!release_index(copy, *folder, is_done, error))
            return false;
    stage_remove(copy);
    if (is_done && journal->is_whole)
        return store_remove(copy, error);
    return ((renameat(copy->data, MANIFEST_DRAFT, copy->data, MANIFEST) == 0 || errno == ENOENT) &&
            unlinkat(copy->data, is_done ? DONE : JOURNAL, 0) == 0) ||
           fail(error, "cannot write in %s: %m", copy->data_path);
}

bool journal_is_open(const struct copy *copy) {
    return folder_has(copy->data, DONE) || folder_has(copy->data, JOURNAL);
}

enum settlement journal_settle(struct copy *copy, struct error *error) {
    struct journal journal = {.copy = copy};
    bool is_done = folder_has(copy->data, DONE);
    if (!journal_is_open(copy))
        return SETTLED_NOTHING;
    if (!settle(&journal, is_done, error)) {
        error_add_context(error, "cannot %s the accept of '%s'", is_done ? "finish" : "undo", copy->name);
        return SETTLED_FAILED;
    }
    return !is_done ? SETTLED_UNDONE : journal.is_whole ? SETTLED_REMOVED : SETTLED_FINISHED;
}
