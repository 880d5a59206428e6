#include "base/system.h"

#include "base/error.h"

#include <stdlib.h>
#include <time.h>
#include <unistd.h>

uint64_t clock_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_BOOTTIME, &now);
    return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}

void random_fill(void *bytes, size_t count) {
    if (getentropy(bytes, count) < 0) {
        log_line("cannot get random bytes: %m");
        abort();
    }
}

void random_hex(char *text, size_t digits) {
    unsigned char bytes[256];
    random_fill(bytes, digits / 2);
    hex_encode(text, bytes, digits / 2);
}

void hex_encode(char *text, const void *bytes, size_t count) {
    for (const unsigned char *byte = bytes; count--; byte++) {
        *text++ = "0123456789abcdef"[*byte >> 4];
        *text++ = "0123456789abcdef"[*byte & 15];
    }
    *text = 0;
}
