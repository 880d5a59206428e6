/* The sandbox's /etc/gitconfig: the caller's name and address, and nothing else of their settings. */
#pragma once

#include "base/capture.h"
#include "netpolicy/sandbox/plan.h"

/* Git is asked, since includes can make the answer depend on the folder. It answers while the launch goes on.
 */
void git_identity_ask(struct capture *question);
void git_identity_add(struct capture *question, struct plan *plan);
