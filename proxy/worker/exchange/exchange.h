/* The one path that every request takes, whichever way it came in and whichever HTTP it speaks:
 * find the target, judge, get the credential, find a route, audit, connect, relay.
 * What codecs call while it runs is in http/stream.h. */
#pragma once

#include "conf/judging/matcher.h"
#include "proxy/worker/http/stream.h"
#include "proxy/worker/ingress/ingress.h"

enum admission {
    ADMISSION_EXCHANGE, /* it runs on the stream, or has answered already */
    ADMISSION_CONNECT, /* a CONNECT for HTTP or TLS: the codec answers, then calls ingress_await_protocol() */
};

/* Copies the request. */
enum admission exchange_begin(struct ingress *ingress, struct stream *client, const struct message *request);
/* For a connection that goes to `ingress->origin` unread, if the verdict allows it. */
void exchange_begin_tunnel(struct ingress *ingress, struct stream *client, struct verdict verdict);
/* Audits and answers something that could not be read as a request. */
void exchange_reject(const struct ingress *ingress, struct stream *client, enum reason reason,
                     const char *detail);
void exchanges_abort(struct tenant *tenant);

/* After the tenant's rules have changed, and while the old ones are still loaded. */
void exchanges_judge_again(struct tenant *tenant);
