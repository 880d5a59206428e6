/* The parts of a project's own policy that are narrower than in the user's. What it grants must follow from
 * its text alone, so it can name no command to run and no file to read. */
#pragma once

#include "conf/loading/written_rule.h"

value_reader read_project_secrets; /* no slot */
value_reader read_project_sandbox; /* struct sandbox_settings */
/* Another meter, or none, would take a model's calls out of the user's budgets. */
bool project_check_meter(struct loader *loader, const struct node *node, const struct written_rule *written);
