#include "proxy/worker/context/config.h"

#include "base/file.h"
#include "conf/load.h"

#include <malloc.h>
#include <pthread.h>
#include <stdlib.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct worker_config *newest;

static struct worker_config *load(uint64_t serial, const struct control_message *message,
                                  struct error *error) {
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
    struct worker_config *config = memory_new(sizeof *config);
    *config = (struct worker_config){serial, policy, roots};
    roots = (struct buffer){0};
    return config;
}

struct worker_config *worker_config_hold(const struct control_message *message, struct error *error) {
    uint64_t serial = 0;
    slice_to_number(message->fields[0], UINT64_MAX, &serial);
    pthread_mutex_lock(&lock);
    if (!newest || newest->serial != serial)
        newest = load(serial, message, error);
    struct worker_config *config = newest;
    if (config)
        config->references++;
    pthread_mutex_unlock(&lock);
    return config;
}

void worker_config_release(struct worker_config *config) {
    pthread_mutex_lock(&lock);
    bool is_last = config && --config->references == 0;
    if (is_last && newest == config)
        newest = NULL;
    pthread_mutex_unlock(&lock);
    if (!is_last)
        return;
    policy_free(config->policy);
    buffer_free(&config->extra_roots);
    free(config);
    malloc_trim(0);
}
