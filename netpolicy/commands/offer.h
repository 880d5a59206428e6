/* Asks the user, when an agent has ended, what is to become of its copy. */
#pragma once

#include <stdbool.h>

bool offer_is_possible(void); /* the user is at our terminal */
void offer_copy(const char *name);
