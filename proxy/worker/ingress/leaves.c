#include "proxy/worker/ingress/leaves.h"

#include "base/table.h"
#include "proxy/worker/context/keeper_link.h"

#include <openssl/err.h>
#include <time.h>

enum {
    LEAF_COUNT_LIMIT = 512,
    LEAF_REUSE_SECONDS = 24 * 60 * 60, /* far less than a leaf's life */
    FAILURE_REUSE_SECONDS = 2,
    NEW_NAME_BURST = 1000,
    NEW_NAME_US = 20 * 1000,
};

struct leaf {
    struct host host;
    X509 *certificate; /* NULL if minting failed */
    time_t minted;     /* 0 while the keeper has not answered */
    struct list waiters;
    struct list link;
};

static _Thread_local struct {
    struct table by_host;
    struct list by_use; /* the least recently used first */
    EVP_PKEY *key;
} leaves;

static void evict(struct leaf *leaf) {
    tasks_wake(&leaf->waiters);
    table_remove(&leaves.by_host, NULL, host_name(&leaf->host));
    list_remove(&leaf->link);
    X509_free(leaf->certificate);
    free(leaf);
}

/* This uses the wall clock, because clients judge a certificate by it. That clock can step either way. */
static bool is_stale(const struct leaf *leaf) {
    time_t age = time(NULL) - leaf->minted;
    return leaf->minted &&
           (age < 0 || age >= (leaf->certificate ? LEAF_REUSE_SECONDS : FAILURE_REUSE_SECONDS));
}

/* A leaf that handshakes are waiting for is never dropped, or they would ask for it again and again. */
static void make_room(void) {
    list_each (link, &leaves.by_use) {
        struct leaf *leaf = CONTAINER_OF(link, struct leaf, link);
        if (leaves.by_host.count < LEAF_COUNT_LIMIT || !leaf->minted)
            return;
        evict(leaf);
    }
}

static struct leaf *request(const struct host *host) {
    make_room();
    struct leaf *leaf = memory_new(sizeof *leaf);
    leaf->host = *host;
    table_put(&leaves.by_host, NULL, host_name(host), leaf);
    keeper_link_send(&(struct control_message){CONTROL_WANT_LEAF, {host_name(host)}});
    return leaf;
}

enum leaf_result leaves_use(SSL *session, const struct host *host, struct bucket *new_names,
                            struct task *task) {
    struct leaf *leaf = table_get(&leaves.by_host, NULL, host_name(host));
    if (leaf && is_stale(leaf)) {
        evict(leaf);
        leaf = NULL;
    }
    if (!leaf && !bucket_take(new_names, NEW_NAME_US, (uint64_t)NEW_NAME_BURST * NEW_NAME_US))
        return LEAF_TOO_SOON;
    if (!leaf)
        leaf = request(host);
    list_append(&leaves.by_use, &leaf->link);
    if (!leaf->minted) {
        task_wait_in(&leaf->waiters, task);
        return LEAF_PENDING;
    }
    return leaf->certificate && leaves.key &&
                   SSL_use_cert_and_key(session, leaf->certificate, leaves.key, NULL, 1)
               ? LEAF_USED
               : LEAF_FAILED;
}

void leaves_on_leaf(const struct control_message *message) {
    struct leaf *leaf = table_get(&leaves.by_host, NULL, message->fields[0]);
    if (!leaf || leaf->minted)
        return;
    const unsigned char *certificate = (const unsigned char *)message->fields[1].data;
    const unsigned char *key = (const unsigned char *)message->fields[2].data;
    leaf->certificate = d2i_X509(NULL, &certificate, (long)message->fields[1].length);
    if (leaf->certificate && !leaves.key)
        leaves.key = d2i_PrivateKey(EVP_PKEY_EC, NULL, &key, (long)message->fields[2].length);
    ERR_clear_error();
    leaf->minted = time(NULL);
    tasks_wake(&leaf->waiters);
}

void leaves_free(void) {
    list_each (link, &leaves.by_use)
        evict(CONTAINER_OF(link, struct leaf, link));
    table_free(&leaves.by_host);
    EVP_PKEY_free(leaves.key);
}
