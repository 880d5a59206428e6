/* A trust store in Java's JKS format, with Java's usual password. */
#pragma once

#include "base/buffer.h"

/* Appends a store of the PEM certificates. */
void java_store_write(struct slice pem, struct buffer *store);
