/* Starts an exchange for what has arrived on a client's connection. */
#pragma once

#include "conf/judging/matcher.h"
#include "proxy/worker/http/tunnel.h"
#include "proxy/worker/ingress/ingress.h"

enum dispatch_result {
    DISPATCHED_EXCHANGE, /* it runs on the stream, or has answered already */
    DISPATCHED_CONNECT,  /* a CONNECT for HTTP or TLS: the codec answers, then calls ingress_await_protocol()
                          */
};

/* Copies the request. */
enum dispatch_result dispatch_request(struct ingress *ingress, struct stream *client,
                                      const struct message *request);
/* For a connection that goes to `ingress->origin` unread, if the verdict allows it. `answer` may be NULL. */
void dispatch_tunnel(struct ingress *ingress, tunnel_answer *answer, struct verdict verdict);
/* Audits and answers something that could not be read as a request. */
void dispatch_refusal(const struct ingress *ingress, struct stream *client, enum reason reason,
                      const char *detail);

/* Hands the connection to a tunnel's codec, and returns its stream. */
struct stream *dispatch_switch_to_tunnel(struct ingress *ingress, tunnel_answer *answer);
