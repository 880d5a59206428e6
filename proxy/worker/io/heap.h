/* Gives freed memory back to the system. Left alone, malloc keeps all that lies below a block in use, and no
 * loop can use what another has freed. So memory goes back a moment after a burst, and at once when what
 * malloc may have kept comes near the limit. */
#pragma once

#include <stddef.h>

void heap_configure(unsigned loops); /* before they start */
void heap_set_limit(size_t bytes);
/* Takes what this loop holds for traffic, after each sizeable change. */
void heap_note_use(size_t bytes);
