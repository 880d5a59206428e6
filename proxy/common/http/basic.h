/* Basic authentication (RFC 7617). */
#pragma once

#include "base/buffer.h"

void basic_append_pair(struct buffer *out, struct slice user, struct slice password); /* just the base64 */
void basic_append(struct buffer *out, struct slice user, struct slice password); /* with "Basic " before it */
