#include "conf/model/held.h"

#include "base/table.h"

#include <pthread.h>
#include <stdlib.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct table texts;

static void forget(const char *name) {
    struct buffer *held = table_get(&texts, NULL, slice_of(name));
    if (!held)
        return;
    table_remove(&texts, NULL, slice_of(name));
    buffer_free(held);
    free(held);
}

void held_keep(const char *name, struct slice text) {
    struct buffer *held = memory_new(sizeof *held);
    held->is_secret = true;
    buffer_append(held, text);
    pthread_mutex_lock(&lock);
    forget(name);
    table_put(&texts, NULL, slice_of(name), held);
    pthread_mutex_unlock(&lock);
}

static bool get(const char *name, struct buffer *text, bool forgets) {
    pthread_mutex_lock(&lock);
    const struct buffer *held = table_get(&texts, NULL, slice_of(name));
    bool is_held = held != NULL;
    if (is_held)
        buffer_append(text, buffer_slice(held));
    if (forgets)
        forget(name);
    pthread_mutex_unlock(&lock);
    return is_held;
}

bool held_copy(const char *name, struct buffer *text) {
    return get(name, text, false);
}

bool held_take(const char *name, struct buffer *text) {
    return get(name, text, true);
}
