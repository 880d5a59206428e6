/* The TLS sessions that one tenant can resume with origins. A zeroed list is empty. */
#pragma once

#include "base/list.h"
#include "base/url.h"

#include <openssl/ssl.h>

/* `tls` may be NULL. By its first reply, a connection has its ticket. */
void resumption_keep(struct list *sessions, const struct origin *origin, const SSL *tls);
void resumption_offer(struct list *sessions, const struct origin *origin, SSL *tls);
void resumption_forget_all(struct list *sessions);
