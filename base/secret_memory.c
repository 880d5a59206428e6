#include "base/secret_memory.h"

#include "base/memory.h"

#include <pthread.h>
#include <string.h>
#include <sys/mman.h>

enum {
    SMALLEST_SHIFT = 8,
    LARGEST_CUT_SHIFT = 13, /* of a block that is cut from a chunk */
    CHUNK_SHIFT = 16,
    CHUNK_SIZE = 1 << CHUNK_SHIFT,
};

/* Blocks have a power of two as their size, and are kept for reuse. Larger ones are mapped alone. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *free_blocks[CHUNK_SHIFT + 1];
static char *chunk;
static size_t chunk_left;

static void *map(size_t size) {
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memory_require(memory == MAP_FAILED ? NULL : memory);
    mlock2(memory, size, MLOCK_ONFAULT);
    madvise(memory, size, MADV_DONTDUMP);
    return memory;
}

static unsigned shift_for(size_t size) {
    unsigned shift = SMALLEST_SHIFT;
    while (((size_t)1 << shift) < size)
        shift++;
    return shift;
}

void *secret_memory_new(size_t *size) {
    if (*size > CHUNK_SIZE)
        return map(*size);
    unsigned shift = shift_for(*size);
    *size = (size_t)1 << shift;
    pthread_mutex_lock(&lock);
    void *block = free_blocks[shift];
    if (block) {
        free_blocks[shift] = *(void **)block;
    } else if (shift > LARGEST_CUT_SHIFT) {
        block = map(*size);
    } else {
        if (chunk_left < *size)
            chunk = map(chunk_left = CHUNK_SIZE);
        chunk_left -= *size;
        block = chunk + chunk_left;
    }
    pthread_mutex_unlock(&lock);
    return block;
}

void secret_memory_free(void *memory, size_t size) {
    explicit_bzero(memory, size);
    if (size > CHUNK_SIZE) {
        munmap(memory, size);
        return;
    }
    pthread_mutex_lock(&lock);
    *(void **)memory = free_blocks[shift_for(size)];
    free_blocks[shift_for(size)] = memory;
    pthread_mutex_unlock(&lock);
}

void secret_memory_trim(void) {
    pthread_mutex_lock(&lock);
    for (unsigned shift = LARGEST_CUT_SHIFT + 1; shift <= CHUNK_SHIFT; shift++)
        for (void *block = NULL; (block = free_blocks[shift]);) {
            free_blocks[shift] = *(void **)block;
            munmap(block, (size_t)1 << shift);
        }
    pthread_mutex_unlock(&lock);
}
