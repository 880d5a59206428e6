/* The gate stands in front of the git folders and the settings folders of one writable mount. It passes each
 * operation to the real folder, and judges it by the file's name. What git or an editor would obey is first
 * written to a draft in memory, so that the host never sees content that was not judged.
 *
 * Only server, kernel, nodes, range_locks and the two files of requests know of FUSE. Functions that return
 * int give 0 or an errno. */
#pragma once

#include "base/list.h"
#include "netpolicy/records/facts.h"
#include "netpolicy/records/notices.h"

struct gated_folder {
    int descriptor;
    const char *path;
    bool is_git;
    bool is_whole_mount;
    fact_vector agent_folders; /* their history passes */
    fact_vector exceptions;    /* its FACT_HIDDEN, FACT_HOOKS and FACT_INCLUDED */
};

struct gate {
    struct arena arena;
    fact_vector facts;
    VECTOR(struct gated_folder) folders;
    struct identity owner; /* who owns the sandbox's files on the host */
    uid_t inside_id;       /* their user and group in the sandbox */
    struct notices notices;

    /* Whether a commit that the user had at launch has the file's content at this path. */
    bool (*is_known)(const char *path, int file);
    /* Saves a file that stayed in the sandbox's view, once the sandbox has ended. `folder` is at or above
     * `path`. */
    void (*set_aside)(const char *folder, const char *path, int file, mode_t mode);
    /* Adds a FACT_LATER_TIP or a FACT_OWN_REMOTES to the run's record. */
    void (*record)(enum fact_kind kind, const char *git_folder, const char *text);

    struct table seen_tips;
    struct table own_paths;       /* the worktrees, remotes and other tools' files that the sandbox made */
    VECTOR(int) claims;           /* descriptors that lock the folders of those worktrees */
    struct table users_skips;     /* the covered files that the user had marked skip-worktree */
    struct table formers_by_path; /* what held files contained before the gate replaced them */
    struct list formers;
    struct table drafts_by_path;
    struct list drafts;
    size_t draft_count;
    size_t draft_bytes;
    struct draft *index_view;
    struct table locks_by_path;
    struct list locks;
    struct list private_settings;
    struct list writers;
};

/* Opens the mount's gated folders, in the order of their facts. The caller has set `facts`, `owner` and the
 * callbacks. */
bool gate_open(struct gate *gate, const struct fact *source, int top, struct error *error);
/* Call this once every file is closed. It removes the locks that the sandbox left, and adds the last notices.
 */
void gate_finish(struct gate *gate);
void gate_free(struct gate *gate);
