/* What `cp` does not carry into a sandbox. It is what a mount would refuse or hide. */
#pragma once

#include "base/table.h"
#include "netpolicy/mounts/exposure.h"

struct withheld {
    struct arena *arena;
    const char *top; /* the canonical path of the source, which the user chose by name */
    bool takes_all;
    /* Each gives the reason. A file is known by its identity, which covers its other names, and by its path,
     * which covers one that takes its place. */
    struct table by_identity;
    struct table by_path;
};

void withheld_open(struct withheld *withheld, const guarded_path_vector *guarded);
/* For `objection` in struct packing. */
const char *withheld_objection(void *withheld, const char *path, int opened, const struct stat *status);
void withheld_close(struct withheld *withheld);
