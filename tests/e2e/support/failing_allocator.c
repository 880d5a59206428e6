/* Preloaded, it makes one chosen allocation fail. The test chooses it through the file COUNTERS, which holds
 * for the keeper, then for the worker, how many allocations are left until then. */
#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#ifndef COUNTERS
#define COUNTERS "counters"
#endif

void *real_malloc(size_t size) __asm__("__libc_malloc");
void *real_calloc(size_t count, size_t size) __asm__("__libc_calloc");
void *real_realloc(void *memory, size_t size) __asm__("__libc_realloc");

static atomic_llong *left;

/* glibc gives constructors the arguments of main(). */
__attribute__((constructor)) static void attach(int argc, char **argv) {
    if (argc < 2 || (strcmp(argv[1], "serve") != 0 && strcmp(argv[1], "worker") != 0))
        return;
    int file = open(COUNTERS, O_RDWR | O_CLOEXEC);
    if (file < 0)
        abort();
    atomic_llong *counters = mmap(NULL, 2 * sizeof *counters, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (counters == MAP_FAILED)
        abort();
    close(file);
    left = &counters[strcmp(argv[1], "worker") == 0];
}

static int must_fail(void) {
    if (!left || atomic_fetch_sub(left, 1) != 1)
        return 0;
    errno = ENOMEM;
    return 1;
}

void *malloc(size_t size) {
    return must_fail() ? NULL : real_malloc(size);
}

void *calloc(size_t nmemb, size_t size) {
    return must_fail() ? NULL : real_calloc(nmemb, size);
}

void *realloc(void *ptr, size_t size) {
    return must_fail() ? NULL : real_realloc(ptr, size);
}
