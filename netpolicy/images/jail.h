/* Confines a program that reads an image or a sandbox's files. It gets new namespaces with no network, a root
 * with only the system's programs and the given folders, and the sandbox's system call filters. */
#pragma once

#include "netpolicy/host/ids.h"

#include <sched.h>

#define JAIL_NAMESPACES (CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWNET | CLONE_NEWIPC)
#define JAIL_INPUT "/.input"
#define JAIL_OUTPUT "/.output"
#define JAIL_OUTPUT_ROOT JAIL_OUTPUT "/root"
#define JAIL_OVERLAY "/.overlay"

enum jail_power {
    JAIL_NO_POWER,
    JAIL_READS_ALL_FILES, /* of the ids that it has */
    JAIL_OWNS_ALL_FILES,
};

struct jail {
    struct id_pair pairs[IMAGE_PAIR_LIMIT]; /* it runs as 0 */
    size_t pair_count;
    enum jail_power power;
    /* Each of these may be NULL. Only the output is writable. */
    const char *input;
    const char *output;
    const char *source; /* it keeps its path */
    const char *signature_policy;
    /* If there are any, JAIL_OVERLAY shows these folders, and JAIL_OUTPUT_ROOT gets what is changed there. */
    string_vector base;
};

/* One whose only id is `ids->root`, or that has all of the ids if it has power over files. */
struct jail jail_with_ids(const struct image_ids *ids, enum jail_power power);
/* Called in a new process that has JAIL_NAMESPACES and its ids. `program` is a canonical path. */
bool jail_enter(const struct jail *jail, const char *program, bool is_started_by_root, struct error *error);
