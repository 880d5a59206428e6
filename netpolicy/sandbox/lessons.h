/* What --learn saw, and the few rules under which it would pass again. */
#pragma once

#include "base/buffer.h"
#include "base/table.h"

/* A zeroed one is empty. */
struct lessons {
    struct arena arena;
    struct table by_name;
    VECTOR(struct site_lesson *) sites;
};

void lessons_add(struct lessons *lessons, struct slice method, struct slice url);
/* Appends them as items of `allow`, and returns their number. */
size_t lessons_write_rules(struct lessons *lessons, struct buffer *out);
void lessons_free(struct lessons *lessons);
