/* Takes the new commits out of a copy's git folder. A confined git reads that folder without its settings,
 * and hands over ref names and a pack. A second git, which cannot see the copy, checks the pack. */
#pragma once

#include "netpolicy/copy/git.h"
#include "netpolicy/copy/review.h"

struct history history_read(struct copy *copy, struct repository *repository);
/* Finds out which of the changed files are as they were committed. */
bool history_compare_files(struct review *review, struct history *history, struct error *error);
/* Runs git on the checked objects. */
bool history_git(struct copy *copy, const struct history *history, const char *const *arguments,
                 const char *input, struct buffer *output, struct error *error);
