/* Settings that an earlier sandbox committed may be set aside, and so differ in the checkout. The next `git
 * commit -a` inside would take that difference for an edit, and undo the commit. */
#pragma once

#include "base/walk.h"
#include "netpolicy/survey/findings.h"

/* If the entry is settings that were set aside, has git in the sandbox pass over the files that they stand
 * for. */
void unrestored_note(const struct findings *findings, const struct folder *folder, const struct entry *entry);
