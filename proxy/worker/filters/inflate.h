/* zlib, set up to read both gzip and deflate. */
#pragma once

#include "base/memory.h"

#define ZLIB_CONST
#include <zlib.h>

enum {
    INFLATE_PIECE_SIZE = 32 * 1024,
    GZIP_OR_ZLIB_WINDOW = 32 + MAX_WBITS,
};

static inline void inflate_start(z_stream *inflater) {
    memory_require(inflateInit2(inflater, GZIP_OR_ZLIB_WINDOW) == Z_OK ? inflater : NULL);
}
