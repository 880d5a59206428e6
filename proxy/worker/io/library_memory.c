#include "proxy/worker/io/library_memory.h"

#include "base/memory.h"

#include <malloc.h>
#include <openssl/crypto.h>
#include <stdlib.h>

static _Thread_local ssize_t openssl_bytes;

static void *count(void *memory, void *bytes) {
    *(ssize_t *)bytes += (ssize_t)malloc_usable_size(memory);
    return memory;
}

static void *counted_malloc(size_t size, void *bytes) {
    return count(malloc(size), bytes);
}

static void *counted_calloc(size_t items, size_t size, void *bytes) {
    return count(calloc(items, size), bytes);
}

static void counted_free(void *memory, void *bytes) {
    *(ssize_t *)bytes -= (ssize_t)malloc_usable_size(memory);
    free(memory);
}

static void *counted_realloc(void *memory, size_t size, void *bytes) {
    size_t before = malloc_usable_size(memory);
    void *moved = realloc(memory, size);
    if (moved || !size)
        *(ssize_t *)bytes -= (ssize_t)before;
    return count(moved, bytes);
}

/* OpenSSL takes a failed allocation for an unreadable certificate or a missing algorithm, and may remember
 * that for good. So these abort. */
static void *openssl_malloc(size_t size, const char *file, int line) {
    return memory_require(counted_malloc(size, &openssl_bytes));
}

static void *openssl_realloc(void *memory, size_t size, const char *file, int line) {
    void *moved = counted_realloc(memory, size, &openssl_bytes);
    return size ? memory_require(moved) : moved;
}

static void openssl_free(void *memory, const char *file, int line) {
    counted_free(memory, &openssl_bytes);
}

void library_memory_serve_openssl(void) {
    CRYPTO_set_mem_functions(openssl_malloc, openssl_realloc, openssl_free);
}

ssize_t library_memory_of_openssl(void) {
    return openssl_bytes;
}

nghttp2_mem library_memory_for_nghttp2(ssize_t *bytes) {
    return (nghttp2_mem){bytes, counted_malloc, counted_free, counted_calloc, counted_realloc};
}
