/* Allocation, arenas, vectors and scope-bound release.
 *
 * Running out of memory aborts the process, which fails closed: the keeper replaces a dead worker,
 * and a sandbox without a proxy has no way out. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(pointer, type, member) ((type *)(void *)((char *)(pointer)-offsetof(type, member)))
#define PRINTF_LIKE(position) __attribute__((format(printf, position, (position) + 1)))

/* These never return NULL. The caller frees the result. */
void *memory_new(size_t size); /* zeroed */
void *memory_resize(void *memory, size_t size);
char *memory_format(const char *format, ...) PRINTF_LIKE(1);
void *memory_require(void *allocated_by_a_library) __attribute__((returns_nonnull));

void memory_cleanup(void *pointer_to_pointer);
void descriptor_close(int *descriptor); /* leaves -1 behind */
#define AUTO_FREE __attribute__((cleanup(memory_cleanup)))
#define AUTO_CLOSE __attribute__((cleanup(descriptor_close)))

/* Hands ownership out of an AUTO_CLOSE variable. */
static inline int descriptor_take(int *descriptor) {
    int taken = *descriptor;
    *descriptor = -1;
    return taken;
}

/* Memory that is released together. A zeroed arena is empty. */
struct arena {
    struct arena_block *newest;
};

void *arena_new(struct arena *arena, size_t size);                      /* zeroed */
char *arena_copy(struct arena *arena, const char *text, size_t length); /* adds a NUL */
char *arena_format(struct arena *arena, const char *format, ...) PRINTF_LIKE(2);
void arena_free(struct arena *arena);
#define AUTO_ARENA __attribute__((cleanup(arena_free)))

/* A growing array whose items live in an arena. */
#define VECTOR(type)  \
    struct {          \
        type *items;  \
        size_t count; \
    }
void *vector_make_room(struct arena *arena, void *items, size_t count, size_t item_size);
#define vector_push(arena, vector, item)                                                                     \
    do {                                                                                                     \
        (vector)->items =                                                                                    \
            vector_make_room(arena, (vector)->items, (vector)->count, sizeof(__typeof__(*(vector)->items))); \
        (vector)->items[(vector)->count] = (item);                                                           \
        (vector)->count++;                                                                                   \
    } while (0)
/* NOLINTBEGIN(bugprone-macro-parentheses): it declares `cursor` */
#define vector_each(cursor, vector)                              \
    for (__typeof__(&*(vector)->items) cursor = (vector)->items; \
         (cursor) && (cursor) < (vector)->items + (vector)->count; (cursor)++)
/* NOLINTEND(bugprone-macro-parentheses) */

typedef VECTOR(const char *) string_vector;

string_vector strings_concatenate(struct arena *arena, const string_vector *first,
                                  const string_vector *second);
/* A NULL among them is passed over. */
const char *strings_join(struct arena *arena, const string_vector *strings, const char *separator);
bool strings_have(const string_vector *strings, const char *wanted);
