#include "proxy/worker/generation.h"

#include "base/file.h"

#include <malloc.h>
#include <pthread.h>
#include <stdlib.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct generation *newest;

static struct generation *load(uint64_t serial, const struct control_message *message, struct error *error) {
    AUTO_ARENA struct arena arena = {0};
    AUTO_BUFFER struct buffer roots = {0};
    struct policy_source source;
    if (message->descriptor_count != 2 || !descriptor_read_whole(message->descriptors[1], &roots)) {
        error_set(error, "the policy did not arrive");
        return NULL;
    }
    struct policy *policy = policy_source_unpack(&arena, message->descriptors[0], &source, error)
                                ? policy_load(&source, error)
                                : NULL;
    if (!policy)
        return NULL;
    struct generation *generation = memory_new(sizeof *generation);
    *generation = (struct generation){serial, policy, roots};
    roots = (struct buffer){0};
    return generation;
}

struct generation *generation_hold(const struct control_message *message, struct error *error) {
    uint64_t serial = 0;
    slice_to_number(message->fields[0], UINT64_MAX, &serial);
    pthread_mutex_lock(&lock);
    if (!newest || newest->serial != serial)
        newest = load(serial, message, error);
    struct generation *generation = newest;
    if (generation)
        generation->references++;
    pthread_mutex_unlock(&lock);
    return generation;
}

void generation_release(struct generation *generation) {
    pthread_mutex_lock(&lock);
    bool is_last = generation && --generation->references == 0;
    if (is_last && newest == generation)
        newest = NULL;
    pthread_mutex_unlock(&lock);
    if (!is_last)
        return;
    policy_free(generation->policy);
    buffer_free(&generation->extra_roots);
    free(generation);
    malloc_trim(0);
}
