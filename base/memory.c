#include "base/memory.h"

#include <stdalign.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifdef __SANITIZE_ADDRESS__
enum {
    ARENA_BLOCK_SIZE = 0
}; /* one block for each object, so that overruns are seen */
#else
enum {
    ARENA_BLOCK_SIZE = 8000
};
#endif

struct arena_block {
    struct arena_block *older;
    size_t used;
    size_t size;
    alignas(max_align_t) char bytes[];
};

void *memory_require(void *allocated_by_a_library) {
    if (!allocated_by_a_library) {
        dprintf(STDERR_FILENO, "out of memory\n");
        abort();
    }
    return allocated_by_a_library;
}

void *memory_new(size_t size) {
    return memory_require(calloc(1, size ? size : 1));
}

void *memory_resize(void *memory, size_t size) {
    return memory_require(realloc(memory, size ? size : 1));
}

__attribute__((format(printf, 1, 0))) static char *format_arguments(const char *format, va_list arguments) {
    char *text = NULL;
    return memory_require(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

char *memory_format(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = format_arguments(format, arguments);
    va_end(arguments);
    return text;
}

void memory_cleanup(void *pointer_to_pointer) {
    free(*(void **)pointer_to_pointer);
}

void descriptor_close(int *descriptor) {
    if (*descriptor >= 0)
        close(descriptor_take(descriptor));
}

void *arena_new(struct arena *arena, size_t size) {
    struct arena_block *block = arena->newest;
    if (!block || block->used + size > block->size) {
        size_t block_size = size > ARENA_BLOCK_SIZE ? size : ARENA_BLOCK_SIZE;
        block = memory_resize(NULL, sizeof *block + block_size);
        *block = (struct arena_block){.older = arena->newest, .size = block_size};
        arena->newest = block;
    }
    void *memory = block->bytes + block->used;
    block->used += (size + alignof(max_align_t) - 1) & ~(alignof(max_align_t) - 1);
    return memset(memory, 0, size);
}

char *arena_copy(struct arena *arena, const char *text, size_t length) {
    char *copy = arena_new(arena, length + 1);
    return length ? memcpy(copy, text, length) : copy;
}

char *arena_format(struct arena *arena, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = format_arguments(format, arguments);
    va_end(arguments);
    char *copy = arena_copy(arena, text, strlen(text));
    free(text);
    return copy;
}

void arena_free(struct arena *arena) {
    while (arena->newest) {
        struct arena_block *block = arena->newest;
        arena->newest = block->older;
        free(block);
    }
}

/* The capacity is the count rounded up to a power of two, so it need not be stored. */
void *vector_make_room(struct arena *arena, void *items, size_t count, size_t item_size) {
    if (count & (count - 1))
        return items;
    void *larger = arena_new(arena, (count ? 2 * count : 1) * item_size);
    return count ? memcpy(larger, items, count * item_size) : larger;
}

bool strings_have(const string_vector *strings, const char *wanted) {
    vector_each (string, strings)
        if (strcmp(*string, wanted) == 0)
            return true;
    return false;
}

string_vector strings_concatenate(struct arena *arena, const string_vector *first,
                                  const string_vector *second) {
    string_vector all = {0};
    vector_each (item, first)
        vector_push(arena, &all, *item);
    vector_each (item, second)
        vector_push(arena, &all, *item);
    return all;
}

const char *strings_join(struct arena *arena, const string_vector *strings, const char *separator) {
    size_t size = 1;
    vector_each (string, strings)
        size += *string ? strlen(*string) + strlen(separator) : 0;
    char *text = arena_new(arena, size);
    char *end = text;
    vector_each (string, strings)
        if (*string)
            end = stpcpy(stpcpy(end, string == strings->items ? "" : separator), *string);
    return text;
}
