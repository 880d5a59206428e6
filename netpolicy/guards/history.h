/* Asks git what the repositories held at launch. */
#pragma once

#include "netpolicy/records/facts.h"

enum {
    JUDGED_SIZE_LIMIT = 16 * 1024 * 1024 /* a larger file counts as unknown */
};

/* Whether a commit that the user had at launch, or has fetched since, has this content at this path on the
 * host. `checkout` is the top of the checkout that it is in, or NULL to take the nearest that was there at
 * launch. */
bool history_has(const fact_vector *facts, const char *checkout, const char *path, struct slice content);
/* Runs git with the repository's own settings alone. Returns its exit status, or -1. */
int history_ask(const char *git_folder, const char *const *arguments, struct slice input,
                struct buffer *output);
