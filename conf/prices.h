/* Files of prices: the built-in one, and the one that a policy's `prices` names. */
#pragma once

#include "base/error.h"
#include "conf/model/price.h"

extern const struct slice built_in_prices; /* the text of prices.yaml */

struct price_list *price_list_read(const char *path, struct error *error); /* NULL on error */
void price_list_free(struct price_list *list);

/* Looks in `own`, which may be NULL, and then among the built-in prices unless `own` replaces them. NULL if
 * the model has no price. The built-in file is read at the first need, so only one thread may call this. */
const struct price *price_find(const struct price_list *own, struct slice model);
