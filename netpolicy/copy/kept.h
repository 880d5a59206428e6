/* Opens a copy for use, first putting right what a killed command left. */
#pragma once

#include "netpolicy/copy/journal.h"
#include "netpolicy/copy/store.h"

/* For a copy that store_open() has found. Unless the result says that it failed or was removed, the copy's
 * folders are open and its manifest is read. */
enum settlement kept_load(struct copy *copy, struct error *error);
/* Calls store_open(), and then kept_load(). */
enum settlement kept_open(struct copy *copy, const char *name, enum store_access access, struct error *error);
/* A damaged copy can be discarded too, unless it holds the means to undo an accept. */
bool kept_discard(const char *name, struct error *error);
