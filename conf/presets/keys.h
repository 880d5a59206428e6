/* Which key a preset's rules get. */
#pragma once

#include "conf/loading/written_rule.h"
#include "conf/presets/file.h"

/* Completes `policy_rule`, which names the preset: unless it has a `secret`, it gets one that the preset
 * finds. Also adds the placeholders, and replaces `rules` if that kind of key has its own. */
bool preset_choose_key(struct loader *loader, const struct preset *preset, struct written_rule *policy_rule,
                       const struct node **rules);
