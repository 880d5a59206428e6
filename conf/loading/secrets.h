/* The policy's `secrets`. */
#pragma once

#include "conf/loading/loader.h"

value_reader read_secrets; /* no slot */
extern const struct shape secrets_shape;

/* Checks and links the secrets. Call it once the whole policy is read. */
bool secrets_finish(struct loader *loader);
