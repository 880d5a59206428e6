#include "proxy/worker/meter/histories.h"

#include "base/memory.h"
#include "proxy/common/digest.h"

#include <pthread.h>

enum {
    SLOT_COUNT = 4096
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct history {
    struct digest name;
    uint64_t tokens;
} slots[SLOT_COUNT];

static struct digest name_of(const struct host *host, const char *id) {
    AUTO_FREE char *text = memory_format("%s %s", host->name, id);
    return digest_of(slice_of(text));
}

static struct history *slot_for(struct digest name) {
    return &slots[((uint8_t)name.bytes[0] << 8 | (uint8_t)name.bytes[1]) % SLOT_COUNT];
}

void history_note(const struct host *host, const char *id, uint64_t tokens) {
    struct digest name = name_of(host, id);
    pthread_mutex_lock(&lock);
    *slot_for(name) = (struct history){name, tokens};
    pthread_mutex_unlock(&lock);
}

uint64_t history_tokens(const struct host *host, const char *id) {
    struct digest name = name_of(host, id);
    pthread_mutex_lock(&lock);
    struct history found = *slot_for(name);
    pthread_mutex_unlock(&lock);
    return memcmp(&found.name, &name, sizeof name) == 0 ? found.tokens : 0;
}
