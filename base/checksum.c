#include "base/checksum.h"

#include "base/memory.h"

#include <endian.h>

enum {
    BLOCK_SIZE = 64,
    SHA1_ROUNDS = 80,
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
static void add_sha1_block(uint32_t *state, const char *block) {
    uint32_t words[16];
    memcpy(words, block, sizeof words);
    uint32_t a = state[0], b = state[1], c = state[2], d = state[3], e = state[4];
#pragma GCC unroll 80
    for (unsigned i = 0; i < SHA1_ROUNDS; i++) {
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

/* RFC 6234, 6.2. Its rotations to the right are written as rotations to the left. */
static void add_sha256_block(uint32_t *state, const char *block) {
    static const uint32_t constants[] = {
        0x428a2f98, 0x71374491, 0xb5c0fbcf, 0xe9b5dba5, 0x3956c25b, 0x59f111f1, 0x923f82a4, 0xab1c5ed5,
        0xd807aa98, 0x12835b01, 0x243185be, 0x550c7dc3, 0x72be5d74, 0x80deb1fe, 0x9bdc06a7, 0xc19bf174,
        0xe49b69c1, 0xefbe4786, 0x0fc19dc6, 0x240ca1cc, 0x2de92c6f, 0x4a7484aa, 0x5cb0a9dc, 0x76f988da,
        0x983e5152, 0xa831c66d, 0xb00327c8, 0xbf597fc7, 0xc6e00bf3, 0xd5a79147, 0x06ca6351, 0x14292967,
        0x27b70a85, 0x2e1b2138, 0x4d2c6dfc, 0x53380d13, 0x650a7354, 0x766a0abb, 0x81c2c92e, 0x92722c85,
        0xa2bfe8a1, 0xa81a664b, 0xc24b8b70, 0xc76c51a3, 0xd192e819, 0xd6990624, 0xf40e3585, 0x106aa070,
        0x19a4c116, 0x1e376c08, 0x2748774c, 0x34b0bcb5, 0x391c0cb3, 0x4ed8aa4a, 0x5b9cca4f, 0x682e6ff3,
        0x748f82ee, 0x78a5636f, 0x84c87814, 0x8cc70208, 0x90befffa, 0xa4506ceb, 0xbef9a3f7, 0xc67178f2};
    uint32_t words[16];
    uint32_t v[8];
    memcpy(words, block, sizeof words);
    memcpy(v, state, sizeof v);
#pragma GCC unroll 64
    for (unsigned i = 0; i < COUNT_OF(constants); i++) {
        uint32_t *word = &words[i % 16];
        uint32_t early = words[(i + 1) % 16];
        uint32_t late = words[(i + 14) % 16];
        *word = i < 16 ? be32toh(*word)
                       : *word + (rotate(early, 25) ^ rotate(early, 14) ^ early >> 3) + words[(i + 9) % 16] +
                             (rotate(late, 15) ^ rotate(late, 13) ^ late >> 10);
        uint32_t first = v[7] + (rotate(v[4], 26) ^ rotate(v[4], 21) ^ rotate(v[4], 7)) +
                         ((v[4] & v[5]) ^ (~v[4] & v[6])) + constants[i] + *word;
        uint32_t second = (rotate(v[0], 30) ^ rotate(v[0], 19) ^ rotate(v[0], 10)) +
                          ((v[0] & v[1]) ^ (v[0] & v[2]) ^ (v[1] & v[2]));
        memcpy(v, (uint32_t[]){first + second, v[0], v[1], v[2], v[3] + first, v[4], v[5], v[6]}, sizeof v);
    }
    for (size_t i = 0; i < COUNT_OF(v); i++)
        state[i] += v[i];
}

void checksum_add_blocks(uint32_t *state, void (*add_block)(uint32_t *, const char *), struct slice content,
                         uint64_t bits) {
    for (; content.length >= BLOCK_SIZE; content = slice_skip(content, BLOCK_SIZE))
        add_block(state, content.data);
    char tail[2 * BLOCK_SIZE] = {0};
    size_t length = content.length + sizeof bits < BLOCK_SIZE ? BLOCK_SIZE : 2 * BLOCK_SIZE;
    memcpy(tail, content.data, content.length);
    tail[content.length] = (char)0x80;
    memcpy(tail + length - sizeof bits, &bits, sizeof bits);
    for (size_t at = 0; at < length; at += BLOCK_SIZE)
        add_block(state, tail + at);
}

void checksum_compute(struct slice content, size_t size, char *checksum) {
    static const uint32_t sha1_start[8] = {0x67452301, 0xefcdab89, 0x98badcfe, 0x10325476, 0xc3d2e1f0};
    static const uint32_t sha256_start[8] = {0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a,
                                             0x510e527f, 0x9b05688c, 0x1f83d9ab, 0x5be0cd19};
    void (*add_block)(uint32_t *, const char *) = size == SHA1_SIZE ? add_sha1_block : add_sha256_block;
    uint32_t state[8];
    memcpy(state, size == SHA1_SIZE ? sha1_start : sha256_start, sizeof state);
    checksum_add_blocks(state, add_block, content, htobe64((uint64_t)content.length * 8));
    for (size_t i = 0; i < COUNT_OF(state); i++)
        state[i] = htobe32(state[i]);
    memcpy(checksum, state, size);
}
