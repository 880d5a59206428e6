#include "proxy/worker/context/config.h"

#include "base/file.h"
#include "conf/load.h"

#include <malloc.h>
#include <pthread.h>
#include <stdlib.h>

struct worker_config {
    uint64_t serial;
    struct policy *policy;
    struct buffer extra_roots;
    unsigned references;
};

static bool has_listeners;
static _Thread_local struct worker_config *current;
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
    *config = (struct worker_config){.serial = serial, .policy = policy, .extra_roots = roots};
    roots = (struct buffer){0};
    return config;
}

static struct worker_config *hold(const struct control_message *message, struct error *error) {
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

static void release(struct worker_config *config) {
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

bool worker_config_switch(const struct control_message *message, void (*adapt)(void), struct error *error) {
    struct worker_config *old = current;
    struct worker_config *new = hold(message, error);
    if (!new)
        return false;
    current = new;
    adapt();
    release(old);
    return true;
}

void worker_config_release(void) {
    release(current);
    current = NULL;
}

void worker_config_set_shared(bool is_shared) {
    has_listeners = is_shared;
}

bool worker_has_listeners(void) {
    return has_listeners;
}

uint64_t worker_policy_serial(void) {
    return current->serial;
}

const struct policy *worker_policy(void) {
    return current->policy;
}

struct slice worker_extra_roots(void) {
    return buffer_slice(&current->extra_roots);
}
