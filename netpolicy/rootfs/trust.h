/* How the clients in a sandbox or a container come to trust the proxy's CA. */
#pragma once

#include "base/control.h"

/* Each names the bundle, for clients that bring their own roots or look for the system's elsewhere. This list
 * and the next end with NULL. */
extern const char *const trust_variables[];

/* Chromium has its own roots, and takes more only from a policy. */
extern const char *const trust_browser_policy_paths[];
void trust_format_browser_policy(struct slice authority, struct buffer *policy);

struct trust {
    struct slice authority; /* borrowed from the message */
    char *hashed_path;      /* where OpenSSL looks for it in the folder of certificates */
    struct buffer java_store;
};

/* Reads a CONTROL_TRUST into a zeroed struct. */
bool trust_read(const struct control_message *message, struct trust *trust, struct error *error);
void trust_free(struct trust *trust);

#define AUTO_TRUST __attribute__((cleanup(trust_free)))
