/* Works out from a request and its way in who sends it, and to which URL. */
#pragma once

#include "conf/judging/matcher.h"
#include "proxy/worker/ingress/ingress.h"

enum target_kind {
    TARGET_REQUEST,
    TARGET_BASE_URL,
    /* For these two the URL has only an origin, and has been judged. */
    TARGET_WEB_CONNECT,
    TARGET_TUNNEL,
};

struct target {
    struct tenant *tenant; /* never NULL; borrowed */
    const char *via;
    enum target_kind kind;
    bool has_url;
    struct verdict verdict; /* a refusal, if there is one already */
    const char *detail;
};

/* The URL points into the request. A field that holds one of our tokens is marked, so as not to be sent on.
 */
struct target target_find(const struct ingress *ingress, struct message *request, struct url *url);
