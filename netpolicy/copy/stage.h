/* The steps of a journal on the user's files, forwards and back. */
#pragma once

#include "netpolicy/copy/journal.h"

/* Makes the step's new file, and notes its stamp. */
bool stage_put(struct copy *copy, struct step *step, size_t index, const struct content *content,
               struct error *error);
/* Has the new files written to disk; or with `has_moved`, the folders that they are now in. */
bool stage_flush(const struct journal *journal, bool has_moved, struct error *error);
bool stage_apply(struct copy *copy, const struct step *step, size_t index, struct error *error);
/* Whether or not the step was taken, and as often as need be. */
bool stage_undo(struct copy *copy, const struct step *step, size_t index, struct error *error);
void stage_remove(struct copy *copy);

/* A rename that replaces nothing. False with errno set. */
bool stage_move(int from, const char *old_name, int to, const char *new_name);
