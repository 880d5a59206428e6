/* Memory that is kept out of swap, as far as RLIMIT_MEMLOCK allows, and out of core dumps. */
#pragma once

#include <stddef.h>

/* Rounds `size` up. Never NULL. */
void *secret_memory_new(size_t *size);

void secret_memory_free(void *memory, size_t size); /* wipes it */
/* Gives back the large blocks that are kept for reuse. */
void secret_memory_trim(void);
