/* Plans the covers for the repositories that the survey finds. */
#pragma once

#include "base/walk.h"
#include "netpolicy/survey/findings.h"

/* The survey calls these two during its walk. The first is for a git folder, even one that was set aside, and
 * the second for a folder with a .git in it. */
void repositories_note_git_folder(struct findings *findings, const struct folder *folder);
struct checkout *repositories_note_checkout(struct findings *findings, const struct folder *folder);
/* The checkout that the mount is a part of, or NULL. */
struct checkout *repositories_note_enclosing(struct findings *findings);

/* Call this once every mount is walked. It protects what git on the host would run or obey for this mount's
 * repositories, in whichever mount that lies. */
void repositories_guard(const struct findings *findings);
void repositories_guard_global_settings(struct survey *survey);
