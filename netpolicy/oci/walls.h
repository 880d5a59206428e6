/* Refuses a container that shares something through which it could go round its firewall, or reach a secret.
 */
#pragma once

#include "netpolicy/oci/identity.h"
#include "netpolicy/sandbox/spec.h"

bool walls_check_devices(const struct value *config, struct error *error);
bool walls_check_namespaces(const struct value *config, const struct container_identity *identity,
                            struct error *error);

/* A source may be relative to `bundle`. */
bool walls_check_mounts(struct arena *arena, const struct value *config, const char *bundle,
                        const struct container_identity *identity, const struct sandbox_spec *spec,
                        struct error *error);

/* The host's root can run a program outside through /proc/sys, and needs no capability for it. */
void walls_lock_kernel_settings(struct arena *arena, struct value *config);
