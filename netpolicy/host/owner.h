/* Lets root use files with the rights of their owner alone. It affects the calling thread, and threads that
 * it starts afterwards. */
#pragma once

#include "base/process.h"

void owner_act_as(struct identity owner);
void owner_act_as_root(void);
