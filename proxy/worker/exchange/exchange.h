/* The one path that every request takes, whichever way it came in and whichever HTTP it speaks. state.h lists
 * its phases, and http/stream.h has what codecs call while it runs. */
#pragma once

#include "conf/judging/matcher.h"
#include "proxy/worker/http/stream.h"
#include "proxy/worker/tenant/tenant.h"

enum target_kind {
    TARGET_REQUEST,
    TARGET_BASE_URL,
    /* For these two the URL has only an origin, and has been judged. */
    TARGET_WEB_CONNECT,
    TARGET_TUNNEL,
};

/* Who sends a request, and what it asks for. */
struct target {
    struct tenant *tenant; /* never NULL; borrowed */
    const char *via;
    struct connection *connection; /* the client's */
    enum target_kind kind;
    bool has_url;
    struct verdict verdict; /* a refusal, if there is one already */
    const char *detail;
};

/* Copies the request. The caller fills in the URL, may edit the copy, and then must start the exchange. */
struct exchange *exchange_new(const struct message *request);
struct message *exchange_request(struct exchange *exchange);
struct url *exchange_url(struct exchange *exchange);
/* From here on the exchange runs on the stream and frees itself, which it may have done on return. */
void exchange_start(struct exchange *exchange, struct stream *client, const struct target *target);

void exchanges_abort(struct tenant *tenant);
/* After the tenant's rules have changed, and while the old ones are still loaded. */
void exchanges_judge_again(struct tenant *tenant, bool only_grants_differ);
