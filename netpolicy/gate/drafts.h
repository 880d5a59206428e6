/* Files in memory: what the sandbox has written and the host has not been given, and what it is shown in
 * place of a real file. */
#pragma once

#include "netpolicy/gate/place.h"

enum {
    DRAFT_SIZE_LIMIT = 16 * 1024 * 1024 /* of a hook, or an editor's settings */
};

struct draft {
    struct gate *gate;
    unsigned references;
    int file; /* -1 if it stands for a file that the sandbox has removed */
    size_t size;
    size_t size_limit;
    mode_t mode;

    /* These are set while the sandbox sees the draft at a path. */
    struct list link;
    const struct gated_folder *folder;
    char *path;
    struct stat real; /* of the real file at that path, or zeros */
    unsigned writers;
    bool is_unjudged;
    bool is_synced;
    bool differs;       /* from the real file, so it stays after it is closed */
    bool is_superseded; /* the host has changed the real file since */
};

/* These two return NULL with errno set if a limit is reached. */
struct draft *draft_new(const struct gate_place *place, struct slice content, mode_t mode);
struct draft *draft_new_removal(const struct gate_place *place);
struct draft *draft_share(struct draft *draft);
void draft_release(struct draft **draft); /* takes NULL too, and leaves NULL */
#define AUTO_DRAFT __attribute__((cleanup(draft_release)))

int draft_resize(struct draft *draft, uint64_t size);
int draft_status(const struct draft *draft, struct stat *status);

/* Shows the draft at this place instead of any earlier one, and notes the real file's present status. */
void draft_show(struct draft *draft, const struct gate_place *place);
void draft_withdraw(struct draft *draft); /* takes NULL too */
/* The draft that the sandbox sees at this place, or NULL. */
struct draft *draft_find(const struct gate_place *place);
bool status_is_unchanged(const struct stat *before, const struct stat *now);
