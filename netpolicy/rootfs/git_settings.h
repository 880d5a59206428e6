/* Git's system settings in the sandbox: those of the caller's own that are harmless and work there. */
#pragma once

#include "netpolicy/git/run.h"
#include "netpolicy/rootfs/made_files.h"
#include "netpolicy/survey/findings.h"

/* Git is asked, since includes can make the answer depend on the folder. It answers while the launch goes on.
 */
void git_settings_ask(struct git_run *question);
/* After the survey, and also if that failed. False if git cannot read the caller's settings. */
bool git_settings_add(struct git_run *question, const struct survey *survey, made_file_vector *files,
                      struct error *error);
