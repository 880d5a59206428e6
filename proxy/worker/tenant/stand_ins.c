#include "proxy/worker/tenant/stand_ins.h"

#include "base/sandbox_network.h"
#include "base/table.h"

#include <pthread.h>
#include <stdlib.h>

enum {
    FIRST_NUMBER = 4, /* in the address's last byte */
    NAME_LIMIT = 255 - FIRST_NUMBER,
};

struct names {
    struct arena arena;
    const char *by_number[NAME_LIMIT];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct table by_sandbox;

struct address stand_in_for(const char *sandbox, const struct host *host) {
    struct address address = sandbox_public_web_address;
    pthread_mutex_lock(&lock);
    struct names *names = table_get(&by_sandbox, NULL, slice_of(sandbox));
    if (!names)
        table_put(&by_sandbox, NULL, slice_of(sandbox), names = memory_new(sizeof *names));
    size_t start = slice_stable_hash(host_name(host));
    for (size_t step = 0; step < NAME_LIMIT; step++) {
        size_t number = (start + step) % NAME_LIMIT;
        if (!names->by_number[number])
            names->by_number[number] = arena_copy(&names->arena, host->name, host->length);
        if (strcmp(names->by_number[number], host->name) == 0) {
            address.bytes[15] = (uint8_t)(FIRST_NUMBER + number);
            break;
        }
    }
    pthread_mutex_unlock(&lock);
    return address;
}

bool stand_in_name(const char *sandbox, const struct address *address, struct host *host) {
    size_t number = (size_t)address->bytes[15] - FIRST_NUMBER;
    if (number >= NAME_LIMIT || !range_contains(&sandbox_public_addresses, address))
        return false;
    pthread_mutex_lock(&lock);
    const struct names *names = table_get(&by_sandbox, NULL, slice_of(sandbox));
    bool is_known =
        names && names->by_number[number] && !host_parse(slice_of(names->by_number[number]), host);
    pthread_mutex_unlock(&lock);
    return is_known;
}

void stand_ins_forget(const char *sandbox) {
    pthread_mutex_lock(&lock);
    struct names *names = table_get(&by_sandbox, NULL, slice_of(sandbox));
    if (names) {
        table_remove(&by_sandbox, NULL, slice_of(sandbox));
        arena_free(&names->arena);
        free(names);
    }
    if (!by_sandbox.count)
        table_free(&by_sandbox);
    pthread_mutex_unlock(&lock);
}
