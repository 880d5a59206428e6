/* Settings that an earlier sandbox committed may have been set aside, so that the checkout differs from the
 * commit. The next `git commit -a` inside would take that difference for an edit, and undo the commit. */
#pragma once

#include "base/walk.h"
#include "netpolicy/survey/findings.h"

/* If the entry is settings that were set aside, this makes git in the sandbox pass over the original paths of
 * their files. */
void unrestored_note(const struct findings *findings, const struct folder *folder, const struct entry *entry);
