/* What `cp` does not write on the host. It is what a writable mount would guard or hide. */
#pragma once

#include "init/archive/record.h"
#include "netpolicy/mounts/exposure.h"

struct spared {
    struct arena *arena;
    const char *top;  /* the canonical path of the copy, which the user chose by name */
    const char *home; /* canonical; empty if there is none */
    bool takes_all;
    string_vector paths; /* those below the top, each after one letter for its reason */
};

/* Sets `home`, and adds all that must be learnt from the environment or from outside the copy's place. */
void spared_survey(struct spared *spared, const guarded_path_vector *guarded);
/* For `objection` in struct unpacking. It learns more from each folder that it lets through. */
const char *spared_objection(void *spared, const char *path, enum record_kind kind);
