/* Which key a preset's rules get. */
#pragma once

#include "conf/loading/written_rule.h"
#include "conf/presets/file.h"

/* Completes `policy_rule`, which names the preset: unless it has a `secret`, it gets one from the
 * preset's variables. Also adds the placeholders. */
bool preset_choose_key(struct loader *loader, const struct preset *preset, struct written_rule *policy_rule);
