/* Turns a rule with `preset` into the rules, secret and sandbox settings that it stands for. */
#pragma once

#include "conf/loading/written_rule.h"

/* Call these before and after the rules of each profile. */
void presets_begin(struct loader *loader);
void presets_finish(struct loader *loader);

bool preset_add(struct loader *loader, struct written_rule *written);
