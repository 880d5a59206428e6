/* What the repositories held at launch, asked of git. */
#pragma once

#include "netpolicy/guards/facts.h"
#include "netpolicy/sandbox/notices.h"

enum {
    JUDGED_SIZE_LIMIT = 16 * 1024 * 1024 /* a larger file counts as unknown */
};

/* Whether a commit that the user had at launch, or has fetched since, has this content at this path on the
 * host. `checkout` is the top of the checkout that it is in, or NULL to take the nearest that was there at
 * launch. */
bool history_has(const fact_vector *facts, const char *checkout, const char *path, struct slice content);
/* Names each branch and tag of the mount's repositories that has lost commits. */
void history_note_losses(const fact_vector *facts, const char *source, struct notices *notices);
