/* Keeps a writable mount from changing what the caller's coding agents run or obey on the host. */
#pragma once

#include "netpolicy/survey/findings.h"

/* Adds covers, and makes a file that is mounted by itself read-only. */
void agent_guards_plan(struct survey *survey);
