/* The header of a WebSocket frame (RFC 6455, 5.2). */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum {
    /* In the first byte. */
    WEBSOCKET_FINAL = 0x80,
    WEBSOCKET_RESERVED = 0x70,
    WEBSOCKET_OPCODE = 0x0f,
    WEBSOCKET_CONTROL = 0x08,
    WEBSOCKET_TEXT = 0x1,
    WEBSOCKET_CLOSE = 0x8,
    /* In the second. */
    WEBSOCKET_MASKED = 0x80,
    WEBSOCKET_LENGTH_16 = 126,
    WEBSOCKET_LENGTH_64 = 127,
};

enum {
    WEBSOCKET_HEADER_LIMIT = 10
};

/* From the header's first two bytes. It leaves out any masking key. */
static inline size_t websocket_header_size(const uint8_t *header) {
    uint8_t length = header[1] & ~WEBSOCKET_MASKED;
    return length == WEBSOCKET_LENGTH_64 ? WEBSOCKET_HEADER_LIMIT : length == WEBSOCKET_LENGTH_16 ? 4 : 2;
}

static inline uint64_t websocket_payload_length(const uint8_t *header) {
    size_t size = websocket_header_size(header);
    uint64_t length = size == 2 ? header[1] & ~WEBSOCKET_MASKED : 0;
    for (size_t i = 2; i < size; i++)
        length = length << 8 | header[i];
    return length;
}

/* Returns the header's size. */
static inline size_t websocket_write_header(uint8_t header[WEBSOCKET_HEADER_LIMIT], uint8_t first,
                                            uint64_t length) {
    header[0] = first;
    header[1] = (uint8_t)length;
    if (length >= WEBSOCKET_LENGTH_16)
        header[1] = length > UINT16_MAX ? WEBSOCKET_LENGTH_64 : WEBSOCKET_LENGTH_16;
    size_t size = websocket_header_size(header);
    for (size_t i = size; i-- > 2; length >>= 8)
        header[i] = (uint8_t)length;
    return size;
}
