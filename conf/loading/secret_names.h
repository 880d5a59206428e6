/* Declaring a secret, and referring to one by its name. */
#pragma once

#include "conf/loading/loader.h"

struct secret *secret_add(struct loader *loader, const char *name);
/* The name that the policy knows a secret of the current layer by. A written name has no colon, so no two
 * layers share one. */
const char *secret_full_name(struct loader *loader, const char *name);
value_reader read_secret_name; /* struct secret * */
