/* The stream in which `netpolicy cp` carries one file, link or folder. Both ends are of one machine.
 *
 *   item = FILE DATA* END  |  FOLDER item* END  |  LINK
 *
 * Each item's record is followed by its name. The first has none, since its receiver chooses that. */
#pragma once

#include <stdint.h>

enum record_kind {
    RECORD_FILE = 'f', /* `size` is the most that it may have */
    RECORD_DATA = 'd', /* `size` bytes follow, which belong at `offset`; what lies between two is a hole */
    RECORD_FOLDER = 'o',
    RECORD_LINK = 'l', /* its text of `size` bytes follows the name */
    RECORD_END = 'e',  /* `size` is the file's final size */
};

struct record {
    uint8_t kind;
    uint8_t name_length;
    uint16_t mode;
    uint32_t nanoseconds;
    union {
        int64_t seconds;
        uint64_t offset;
    };
    uint64_t size;
};

enum {
    ARCHIVE_DEPTH_LIMIT = 256,
    ARCHIVE_PIECE_SIZE = 128 * 1024,
};

#define PACK_BUILTIN "netpolicy:pack"
#define UNPACK_BUILTIN "netpolicy:unpack"
