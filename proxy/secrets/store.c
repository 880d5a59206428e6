#include "proxy/secrets/store.h"

#include "proxy/io/loop.h"
#include "proxy/secrets/backend.h"

#include <errno.h>
#include <fcntl.h>
#include <jansson.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

enum {
    FAILURE_KEEP_MS = 1 * SECONDS,
    REPEAT_LOG_MS = 30 * SECONDS,
    STOP_PATIENCE_SECONDS = 1,
};

static const struct backend *const backends[] = {
    [SECRET_FILE] = &file_backend,
    [SECRET_ENV] = &env_backend,
    [SECRET_VAULT] = &vault_backend,
    [SECRET_NPMRC] = &npmrc_backend,
};

/* The fetch thread owns `stored`, `value` and `error` while `is_fetching`. */
struct slot {
    struct secret_store *store;
    const struct secret *secret;
    pthread_t thread;
    bool is_fetching;
    uint64_t fresh_until;
    struct buffer stored;
    struct slice value; /* within `stored`; empty after a failure */
    struct error error;
    struct buffer known[2]; /* the last two distinct values, the older first */
    char *last_logged;
    uint64_t logged_at;
};

struct secret_store {
    const struct policy *policy;
    secret_handler *handler;
    void *owner;
    int finished[2]; /* a pipe of the indexes of slots whose threads are done */
    struct event *readable;
    struct slot slots[];
};

static void *fetch(void *context) {
    struct slot *slot = context;
    const struct secret *secret = slot->secret;
    bool is_fetched = backends[secret->kind]->fetch(slot->store->policy, secret, &slot->stored, &slot->error);
    slot->value = buffer_slice(&slot->stored);
    if (is_fetched && !secret_clean(&slot->value, secret->goes_in_header, &slot->error)) {
        const char *source = secret->file ? secret->file : secret->vault_path;
        is_fetched = fail_within(&slot->error, "%s", source ? source : "its variable");
    }
    if (!is_fetched) {
        buffer_free(&slot->stored);
        slot->value = SLICE("");
    }
    if (TEMP_FAILURE_RETRY(write(slot->store->finished[1], &secret->index, sizeof secret->index)) < 0)
        abort(); /* both ends of the pipe outlive every fetch */
    return NULL;
}

static void log_change(struct slot *slot, uint64_t now) {
    const char *name = slot->secret->name;
    bool is_repeat = slot->last_logged && strcmp(slot->last_logged, slot->error.text) == 0;
    if (!slot->value.length && is_repeat && now < slot->logged_at + REPEAT_LOG_MS)
        return;
    if (!slot->value.length)
        log_line("the secret '%s' is unavailable: %s", name, slot->error.text);
    else if (slot->last_logged)
        log_line("the secret '%s' is available again", name);
    free(slot->last_logged);
    slot->last_logged = slot->value.length ? NULL : memory_format("%s", slot->error.text);
    slot->logged_at = now;
}

static void remember(struct slot *slot) {
    if (!slot->value.length || slice_equals(slot->value, buffer_slice(&slot->known[1])))
        return;
    buffer_free(&slot->known[0]);
    slot->known[0] = slot->known[1];
    slot->known[1] = (struct buffer){.is_secret = true};
    buffer_append(&slot->known[1], slot->value);
}

void secret_store_replay(const struct secret_store *store) {
    for (const struct slot *slot = store->slots; slot < store->slots + store->policy->secrets.count; slot++)
        for (size_t i = 0; i < COUNT_OF(slot->known); i++)
            if (buffer_length(&slot->known[i]))
                store->handler(store->owner, slot->secret, buffer_slice(&slot->known[i]), 0);
}

static void publish(struct slot *slot) {
    const struct secret *secret = slot->secret;
    uint64_t now = clock_now();
    uint64_t keep_ms = secret->refresh_ms ? secret->refresh_ms : backends[secret->kind]->keep_ms;
    keep_ms = slot->value.length ? keep_ms : FAILURE_KEEP_MS;
    slot->fresh_until = now + keep_ms;
    log_change(slot, now);
    remember(slot);
    slot->store->handler(slot->store->owner, secret, slot->value, keep_ms);
}

static void on_fetch_finished(evutil_socket_t descriptor, short what, void *context) {
    struct secret_store *store = context;
    size_t index = 0;
    if (read(descriptor, &index, sizeof index) != sizeof index)
        return;
    struct slot *slot = &store->slots[index];
    pthread_join(slot->thread, NULL);
    slot->is_fetching = false;
    publish(slot);
}

/* Signals are for the event loop; in the thread they would interrupt its waits. */
static int start_fetch(struct slot *slot) {
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int problem = pthread_create(&slot->thread, NULL, fetch, slot);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return problem;
}

void secret_store_request(struct secret_store *store, const struct secret *secret) {
    struct slot *slot = &store->slots[secret->index];
    uint64_t now = clock_now();
    if (slot->is_fetching)
        return;
    if (now < slot->fresh_until) {
        store->handler(store->owner, secret, slot->value, slot->fresh_until - now);
        return;
    }
    buffer_free(&slot->stored);
    slot->value = SLICE("");
    if ((errno = start_fetch(slot))) {
        error_set(&slot->error, "cannot start a thread: %m");
        publish(slot);
        return;
    }
    slot->is_fetching = true;
}

static void wipe_and_free(void *memory) {
    if (memory)
        explicit_bzero(memory, malloc_usable_size(memory));
    free(memory);
}

struct secret_store *secret_store_new(struct event_base *base, const struct policy *policy,
                                      secret_handler *handler, void *owner, struct error *error) {
    struct secret_store *store = memory_new(sizeof *store + policy->secrets.count * sizeof(struct slot));
    *store = (struct secret_store){.policy = policy, .handler = handler, .owner = owner};
    if (pipe2(store->finished, O_CLOEXEC) < 0) {
        error_set(error, "cannot make a pipe: %m");
        free(store);
        return NULL;
    }
    json_set_alloc_funcs(malloc, wipe_and_free); /* Vault's replies pass through it */
    store->readable = event_watch(base, store->finished[0], EV_READ, on_fetch_finished, store);
    for (size_t i = 0; i < policy->secrets.count; i++)
        store->slots[i] = (struct slot){store, policy->secrets.items[i], .stored.is_secret = true};
    return store;
}

static bool join_fetches(struct secret_store *store) {
    struct timespec limit;
    clock_gettime(CLOCK_REALTIME, &limit);
    limit.tv_sec += STOP_PATIENCE_SECONDS;
    for (size_t i = 0; i < store->policy->secrets.count; i++)
        if (store->slots[i].is_fetching && pthread_timedjoin_np(store->slots[i].thread, NULL, &limit) != 0)
            return false;
    return true;
}

bool secret_store_free(struct secret_store *store) {
    if (!store || !join_fetches(store))
        return !store;
    for (size_t i = 0; i < store->policy->secrets.count; i++) {
        buffer_free(&store->slots[i].stored);
        buffer_free(&store->slots[i].known[0]);
        buffer_free(&store->slots[i].known[1]);
        free(store->slots[i].last_logged);
    }
    event_free(store->readable);
    descriptor_close(&store->finished[0]);
    descriptor_close(&store->finished[1]);
    free(store);
    return true;
}
