/* The operator's command. It reads a question as JSON, and may print an answer. If it prints nothing or
 * fails, the question stays open. */
#pragma once

#include "proxy/keeper/question.h"

void approver_start(struct question *question); /* does nothing if the policy has no command */
void approver_stop(struct question *question);  /* kills it, if it still runs */
const char *approver_name(const struct approver *approver);
