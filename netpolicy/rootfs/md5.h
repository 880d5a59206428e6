/* The digest that dpkg records. Loading libcrypto for it would slow every launch. */
#pragma once

#include "base/slice.h"

enum {
    MD5_DIGITS = 32
};

void md5_hex(struct slice content, char hex[MD5_DIGITS + 1]);
