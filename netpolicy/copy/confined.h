/* Runs git on what a sandbox wrote. git.h says what it may do. */
#pragma once

#include "netpolicy/copy/git.h"

bool confined_git(struct copy *copy, bool reads_copy, const struct git_call *call, struct buffer *output,
                  struct error *error);
