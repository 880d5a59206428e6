/* What --learn saw, and the few rules under which it would pass again. */
#pragma once

#include "base/buffer.h"
#include "base/table.h"

/* A zeroed struct is empty. */
struct learned_rules {
    struct arena arena;
    struct table by_name;
    VECTOR(struct learned_site *) sites;
};

void learned_rules_add(struct learned_rules *learned, struct slice method, struct slice url);
/* Appends the rules as items of `allow`, and returns their number. */
size_t learned_rules_write(struct learned_rules *learned, struct buffer *out);
void learned_rules_free(struct learned_rules *learned);
