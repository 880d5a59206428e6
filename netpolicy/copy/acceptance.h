/* What the steps of `accept` share. */
#pragma once

#include "netpolicy/copy/journal.h"
#include "netpolicy/copy/review.h"

enum fate {
    FATE_WANTED,
    FATE_BROUGHT,
    FATE_IN_COMMITS, /* the commits bring it, so the file itself is not written */
    /* The rest stay in the copy. */
    FATE_NOT_NAMED,
    FATE_IGNORED,
    FATE_GUARDED,
    FATE_HIDDEN,
    FATE_AFTER_MERGE,
    FATE_COUNT,
};

/* How the commit that the copy is on relates to the user's checkout. */
enum landing {
    LANDING_NONE, /* its commits do not come, or say nothing about the files */
    LANDING_FORWARD,
    LANDING_MERGED, /* the checkout has that commit already */
    LANDING_ASIDE,
};

struct outcome {
    enum fate fate;
    struct stamp on_host; /* the user's file, once the change is brought */
};

struct arrival {
    bool is_wanted;
    enum landing landing;
};

struct acceptance {
    struct copy *copy;
    struct review *review;
    struct outcome *outcomes; /* one for each change */
    struct arrival *arrivals; /* one for each history */
    struct journal journal;
    string_vector conflicts; /* one line of text for each */
    string_vector news;      /* one line of text for each ref that was made or moved */
};

/* selection.c: decides which changes and commits are wanted. It may ask on the terminal. */
bool selection_make(struct acceptance *acceptance, char *const *operands, struct error *error);
/* branches.c: adds the ref updates, and prepares the index. */
bool branches_plan(struct acceptance *acceptance, struct history *history, struct error *error);
/* transfer.c: gives the user's repository the objects that the ref updates need. */
bool transfer_objects(struct acceptance *acceptance, const struct history *history,
                      const struct refs *on_host, struct error *error);
/* transfer.c: moves the index on to the copy's commit, and keeps what the user has staged meanwhile. */
bool transfer_index(struct acceptance *acceptance, const struct history *history, struct error *error);
/* merge.c: adds the steps for the files, or conflicts. */
bool merge_plan(struct acceptance *acceptance, struct error *error);

static inline struct outcome *acceptance_outcome(const struct acceptance *acceptance,
                                                 const struct change *change) {
    return &acceptance->outcomes[change - acceptance->review->changes.items];
}

static inline struct arrival *acceptance_arrival(const struct acceptance *acceptance,
                                                 const struct history *history) {
    return &acceptance->arrivals[history - acceptance->review->histories.items];
}
