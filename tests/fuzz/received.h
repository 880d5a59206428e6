/* Reads what the proxy sent to a peer as that peer would, since framing and HPACK can hide a secret. */
#pragma once

#include "base/buffer.h"

/* Appends the bytes themselves, then each HTTP/1.1 reply's body, and each HTTP/2 stream's fields and data. */
void received_decode(struct slice bytes, struct buffer *plain);
