/* The counters in Prometheus's text format. No label comes from traffic. */
#pragma once

#include "base/buffer.h"

void exposition_write(struct buffer *out);
