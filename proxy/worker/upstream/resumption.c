#include "proxy/worker/upstream/resumption.h"

#include "base/memory.h"

#include <stdlib.h>

enum {
    SESSION_LIMIT = 16
};

struct kept {
    struct list link;
    struct origin origin;
    SSL_SESSION *session;
};

static struct kept *kept_of(struct list *link) {
    return CONTAINER_OF(link, struct kept, link);
}

static void forget(struct kept *kept) {
    list_remove(&kept->link);
    SSL_SESSION_free(kept->session);
    free(kept);
}

void resumption_keep(struct list *sessions, const struct origin *origin, const SSL *tls) {
    const SSL_SESSION *session = tls ? SSL_get0_session(tls) : NULL;
    if (!session || !SSL_SESSION_is_resumable(session))
        return;
    size_t count = 0;
    list_each (link, sessions)
        count++;
    if (count == SESSION_LIMIT)
        forget(kept_of(list_first(sessions)));
    struct kept *kept = memory_new(sizeof *kept);
    /* A copy, since OpenSSL spoils the session of a connection that ends abruptly. */
    *kept = (struct kept){.origin = *origin, memory_require(SSL_SESSION_dup(session))};
    list_append(sessions, &kept->link);
}

/* Each is used once (RFC 8446, C.4). */
void resumption_offer(struct list *sessions, const struct origin *origin, SSL *tls) {
    list_each (link, sessions)
        if (origin_equals(&kept_of(link)->origin, origin)) {
            SSL_set_session(tls, kept_of(link)->session);
            forget(kept_of(link));
            return;
        }
}

void resumption_forget_all(struct list *sessions) {
    list_each (link, sessions)
        forget(kept_of(link));
}
