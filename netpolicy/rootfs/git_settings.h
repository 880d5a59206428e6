/* Git's system settings in the sandbox: those of the caller's own that are harmless and work there. */
#pragma once

#include "netpolicy/git/run.h"
#include "netpolicy/rootfs/generated_files.h"
#include "netpolicy/survey/findings.h"

/* Starts git to list the caller's settings, while the launch goes on. Git itself is asked because includes
 * can make the answer depend on the folder. */
void git_settings_ask(struct git_run *question);
/* Adds the settings files to `files`. Call this after the survey, even if that failed. It returns false if
 * git cannot read the caller's settings. `signing` has the settings by which git signs there, or is NULL. */
bool git_settings_add(struct git_run *question, const struct survey *survey, const char *signing,
                      generated_file_vector *files, struct error *error);
