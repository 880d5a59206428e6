/* What the walk through one mount finds, for the steps of the survey that follow it. */
#pragma once

#include "netpolicy/git/run.h"
#include "netpolicy/host/ids.h"
#include "netpolicy/mounts/exposure.h"
#include "netpolicy/records/facts.h"
#include "netpolicy/records/notices.h"

struct survey {
    /* The caller sets these. */
    struct arena *arena;
    struct mounts *mounts;       /* the survey adds their covers */
    const string_vector *hidden; /* the paths that the user asked to hide */
    const guarded_path_vector *guarded;
    struct notices *notices;
    bool is_started_by_root;
    bool are_covers_final; /* the runtime does not let a lost cover be put back */
    const char *image;     /* its digest, or NULL */
    struct image_ids image_ids;

    /* The survey sets these. */
    fact_vector facts;
    string_vector global_git_paths; /* the paths that git obeys in every repository */
    string_vector unaddable;        /* paths below a checkout that git in the sandbox is to ignore */
    bool has_fuse;
    bool has_repository;
    bool has_removable_covers;
};

struct checkout {
    const char *path;
    const char *git_folder; /* or NULL */
    bool is_guarded;        /* the sandbox cannot put another repository in its place */
};

enum finding_kind {
    FOUND_ENV_FILE,
    FOUND_SOCKET, /* or a named pipe */
    FOUND_SETTINGS,
};

struct finding {
    enum finding_kind kind;
    const char *path; /* on the host */
    unsigned char type;
    const struct checkout *checkout; /* the nearest, or NULL */
    bool is_nested;                  /* it is not at the top of the mount or of a checkout */
    bool is_in_ignored_folder;
    bool is_tracked;
    struct slice committed; /* if it is tracked */
};

struct findings {
    struct survey *survey;
    struct mount *mount;
    VECTOR(struct finding) items;
    VECTOR(struct checkout *) checkouts;
    string_vector bare_repositories;
};

void findings_add_fact(const struct findings *findings, struct fact fact);
/* A call that runs git in the checkout, as the mount's owner. */
struct git_call findings_call_git(const struct findings *findings, const struct checkout *checkout,
                                  const char *const *arguments);
/* These two run git only for the checkouts that have findings of the kind in question. */
void findings_mark_ignored(struct findings *findings);
bool findings_mark_tracked(struct findings *findings, struct error *error);
