/* Clocks and randomness. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum {
    SECONDS = 1000,
    MINUTES = 60 * SECONDS,
};

/* Milliseconds that never step back, and that count the time a machine was suspended. */
uint64_t clock_now(void);
void random_fill(void *bytes, size_t count); /* at most 256 */
/* Writes an even number of hex digits and a NUL. */
void random_hex(char *text, size_t digits);
void hex_encode(char *text, const void *bytes, size_t count);
