/* Plans the covers for the repositories that the survey finds. */
#pragma once

#include "netpolicy/files/env_files.h"
#include "netpolicy/files/folder.h"
#include "netpolicy/sandbox/plan.h"

/* Gives it a shadow if the sandbox may write it, and else only hides the credentials in its settings. */
bool guard_git_folder(const struct plan *plan, struct mount *mount, const struct folder *folder,
                      struct error *error);
/* For a folder with a .git: keeps from change what git on the host would run or obey in it. */
struct checkout *guard_checkout(struct arena *arena, struct mount *mount, const struct folder *folder);
