/* What the user must be told of the refs, once the sandbox has ended. */
#pragma once

#include "netpolicy/records/facts.h"
#include "netpolicy/records/notices.h"

/* Adds notices for the repositories in one mount: one for each ref that has lost commits, and one for each
 * settings path that new commits change. */
void ref_changes_note(const fact_vector *facts, const char *source, struct notices *notices);
