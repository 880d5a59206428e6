/* Which of the host's user and group ids stand for an image's. */
#pragma once

#include "netpolicy/host/namespaces.h"

enum {
    IDS_FOR_GVISOR = 2,    /* the first of a user's subordinate ids, which no image gets */
    IDS_FOR_IMAGE = 65534, /* 1 to `nobody`; with gVisor's, that is the usual allowance of 65,536 */
    IMAGE_PAIR_LIMIT = 2,
};

struct image_ids {
    struct identity root;  /* the caller, or SANDBOX_ID if that is root */
    struct identity first; /* stands for 1, and the ids after it for 2 and so on */
    unsigned count;        /* IDS_FOR_IMAGE, or 0: then all of an image's files belong to `root` */
};

struct image_ids ids_for_images(void);
/* Writes the pairs for namespaces_map(), and returns how many there are. */
size_t ids_pairs(const struct image_ids *ids, struct id_pair pairs[IMAGE_PAIR_LIMIT]);
/* The start of the caller's first ranges in /etc/subuid and /etc/subgid that have `count` ids. */
bool ids_find_subordinate(unsigned count, struct identity *first, struct error *error);
