#include "netpolicy/git/checksum.h"

#include <endian.h>

enum {
    BLOCK_SIZE = 64,
    ROUNDS = 80,
};

static uint32_t rotate(uint32_t word, unsigned count) {
    return word << count | word >> (32 - count);
}

static uint32_t mix(unsigned round, uint32_t b, uint32_t c, uint32_t d) {
    if (round < 20)
        return ((b & c) | (~b & d)) + 0x5a827999;
    if (round >= 40 && round < 60)
        return ((b & c) | (b & d) | (c & d)) + 0x8f1bbcdc;
    return (b ^ c ^ d) + (round < 40 ? 0x6ed9eba1 : 0xca62c1d6);
}

/* RFC 3174, 6.2. */
static void add_block(uint32_t state[5], const char *block) {
    uint32_t words[16];
    memcpy(words, block, sizeof words);
    uint32_t a = state[0], b = state[1], c = state[2], d = state[3], e = state[4];
#pragma GCC unroll 80
    for (unsigned i = 0; i < ROUNDS; i++) {
        uint32_t *word = &words[i % 16];
        *word = i < 16 ? be32toh(*word)
                       : rotate(words[(i - 3) % 16] ^ words[(i - 8) % 16] ^ words[(i - 14) % 16] ^ *word, 1);
        uint32_t next = rotate(a, 5) + mix(i, b, c, d) + e + *word;
        e = d;
        d = c;
        c = rotate(b, 30);
        b = a;
        a = next;
    }
    state[0] += a;
    state[1] += b;
    state[2] += c;
    state[3] += d;
    state[4] += e;
}

void checksum_compute(struct slice content, char checksum[CHECKSUM_SIZE]) {
    uint32_t state[] = {0x67452301, 0xefcdab89, 0x98badcfe, 0x10325476, 0xc3d2e1f0};
    uint64_t bits = htobe64((uint64_t)content.length * 8);
    for (; content.length >= BLOCK_SIZE; content = slice_skip(content, BLOCK_SIZE))
        add_block(state, content.data);
    char tail[2 * BLOCK_SIZE] = {0};
    size_t length = content.length + sizeof bits < BLOCK_SIZE ? BLOCK_SIZE : 2 * BLOCK_SIZE;
    memcpy(tail, content.data, content.length);
    tail[content.length] = (char)0x80;
    memcpy(tail + length - sizeof bits, &bits, sizeof bits);
    for (size_t at = 0; at < length; at += BLOCK_SIZE)
        add_block(state, tail + at);
    for (size_t i = 0; i < 5; i++)
        state[i] = htobe32(state[i]);
    memcpy(checksum, state, CHECKSUM_SIZE);
}
