/* The kept copies, for `netpolicy list`. */
#pragma once

#include "base/buffer.h"

void listing_print(void);                     /* nothing if there are none */
void listing_append_json(struct buffer *out); /* an array, which also names each one's changes */
