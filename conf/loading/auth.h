/* A rule's `auth` and `client_certificate`. */
#pragma once

#include "conf/loading/loader.h"

value_reader read_auth;               /* struct auth */
value_reader read_client_certificate; /* const struct credential * */
extern const struct shape auth_shape;
extern const struct shape certificate_shape;

/* Equal credentials give the same object, so that they can be compared by address. */
const struct credential *credential_intern(struct loader *loader, struct secret *secret,
                                           const struct auth *auth);
