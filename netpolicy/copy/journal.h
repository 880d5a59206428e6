/* Changes the host's files, refs and indexes in one transaction.
 *
 * New files wait in a stage folder beside the user's, and old ones move there, so every step is a rename that
 * can be taken back on a full disk. The transaction commits when the journal is renamed to "done". Whoever
 * finds a journal undoes its steps, and whoever finds "done" cleans up. That is this process, a guardian
 * process that waits for its death, or the next command. */
#pragma once

#include "netpolicy/copy/git.h"

struct step {
    const char *path;
    struct stamp old;    /* what is there, and moves out; a folder must be empty by then */
    struct stamp staged; /* what moves in */
};

struct ref_update {
    const char *git_folder;
    const char *name;
    const char *old; /* empty if there is no such ref */
    const char *new;
};

struct journal {
    struct copy *copy;
    string_vector git_folders;
    VECTOR(struct step) steps;
    VECTOR(struct ref_update) updates; /* those of one repository are together */
    /* All is accepted, so the copy is removed; otherwise the manifest's draft takes effect. */
    bool is_whole;
    pid_t guardian;
    int lifeline;
};

/* journal_end() must follow, even if this fails. */
bool journal_begin(struct journal *journal, struct copy *copy, struct error *error);
/* Takes index.lock, as git itself would. */
bool journal_lock_index(struct copy *copy, const struct repository *repository, struct error *error);
/* Copies the locked index. It returns the path of the copy, which replaces the index on commit, or NULL. */
const char *journal_draft_index(struct copy *copy, const struct repository *repository, struct error *error);
/* Runs git on the host with a lock as its standard output, so that no undoing starts while it runs, even if
 * we are killed. The command must print nothing. */
bool journal_git(struct copy *copy, const char *git_folder, struct git_call call, struct error *error);
/* Adds a step. `content` is NULL if nothing moves in, and has only a mode for a folder. */
bool journal_stage(struct journal *journal, const char *path, const struct stamp *old,
                   const struct content *content, struct error *error);
bool journal_commit(struct journal *journal, struct error *error);
bool journal_end(struct journal *journal, struct error *error);

enum settlement {
    SETTLED_NOTHING,
    SETTLED_UNDONE,
    SETTLED_FINISHED,
    SETTLED_REMOVED, /* finished, and the copy is gone */
    SETTLED_FAILED,
};

bool journal_is_open(const struct copy *copy);
enum settlement journal_settle(struct copy *copy, struct error *error);
