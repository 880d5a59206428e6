/* Works out from a request and its way in who sends it, and to which URL. */
#pragma once

#include "conf/matcher.h"
#include "proxy/ways/ingress.h"

struct target {
    struct tenant *tenant; /* never NULL; borrowed */
    const char *via;
    bool has_url;
    bool is_tunnel;         /* a CONNECT, which has been judged; the URL has only an origin */
    struct verdict verdict; /* a refusal, if there is one already */
    const char *detail;
};

/* The URL points into the request. */
struct target target_find(const struct ingress *ingress, const struct message *request, struct url *url);
