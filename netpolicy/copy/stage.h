/* The steps of a journal on the user's files, forwards and back. */
#pragma once

#include "netpolicy/copy/journal.h"

/* Makes the step's new file, and notes its stamp. */
bool stage_put(struct copy *copy, struct step *step, size_t index, const struct content *content,
               struct error *error);
/* Syncs the new files to disk. With `has_moved` it syncs the folders that they were moved into. */
bool stage_flush(const struct journal *journal, bool has_moved, struct error *error);
bool stage_apply(struct copy *copy, const struct step *step, size_t index, struct error *error);
/* It is safe to call this for a step that was not applied, and to call it again. */
bool stage_undo(struct copy *copy, const struct step *step, size_t index, struct error *error);
void stage_remove(struct copy *copy);

/* A rename that replaces nothing. False with errno set. */
bool stage_move(int from, const char *old_name, int to, const char *new_name);
