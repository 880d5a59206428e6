/* TLS that goes to the origin unopened, under `tls: passthrough`. */
#pragma once

#include "proxy/worker/ingress/ingress.h"

enum passthrough_result {
    PASSTHROUGH_UNDECIDED, /* the hello is incomplete */
    PASSTHROUGH_NOT,
    PASSTHROUGH_TAKEN, /* the connection has been handed over */
};

enum passthrough_result passthrough_consider(struct ingress *ingress);
