/* Whether a server is the host that it has to be: its signature, and its key or certificate. */
#pragma once

#include "ssh/permits.h"

/* Checks a signature by an Ed25519, ECDSA or RSA key, or by the key in a certificate. SHA-1 is not taken. */
bool host_proof_verify(struct slice key, struct slice signature, struct slice data);
/* Whether known_hosts vouches for this key or certificate. `now` is in seconds since 1970. */
bool host_proof_is_known(const struct ssh_login *login, struct slice key, uint64_t now);
